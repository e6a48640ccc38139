// tests/power_cuts/watched_pool.h: a real pool with one workstation and one job at a time, job/churn.cpp, whose daemons
// wait for the test at each step (base/steps.h). They get past a step only while the test is in one of the waits here.
//
// It keeps the job's files as each checkpoint saw them. Whenever a run begins, the test fails unless there was a reason
// for it and the files are back at the last committed checkpoint. A wait that does not end throws.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/pool/harness/pool.h"
#include "tests/trees/trees.h"

#define SKIP_WITHOUT_CHECKPOINTS(watched) SKIP_UNLESS((watched).problem().empty(), (watched).problem())

namespace gleaner::test {

class WatchedPool {
 public:
  explicit WatchedPool(const std::string& config = {});
  WatchedPool(const WatchedPool&) = delete;
  WatchedPool& operator=(const WatchedPool&) = delete;
  ~WatchedPool();

  const Pool& pool() const { return *pool_; }
  const std::string& problem() const { return problem_; }  // Why the workstation can't checkpoint.

  // The job's own folder is new, in `parent` or else the user's. Its event log is always in the user's.
  void submit(unsigned seed, const std::string& more = {}, const std::string& parent = {});
  const std::string& job() const { return job_; }
  std::string job_spool() const;
  TreeListing files() const { return describe_tree(folder_ + "/work", true); }
  std::string log() const { return pool_->read(log_); }
  int logged(job::EventCode code) const;

  // Waits for a daemon to reach the step, and keeps it there until the descriptor is closed.
  [[nodiscard]] Fd hold_at(std::string_view step);
  void await(std::string_view what, const std::function<bool()>& condition);
  void await_in_log(std::string_view text);
  // Until the job is running, outside any checkpoint, and has made some more changes.
  void await_progress();

  // These two only ask.
  void ask_for_checkpoint() const;
  void evict(const std::string& tool = "condor_vacate_job");
  // Waits for it, whether or not it is committed.
  void checkpoint();
  void crash(const std::string& name);
  // For when the test does something else that ends the run, or that makes the newest checkpoint unusable.
  void expect_new_run();
  void expect_fallback() { committed_.pop_back(); }

  int commits() const { return static_cast<int>(committed_.size()) - 1; }
  int failed_checkpoints() const { return failed_checkpoints_; }
  int runs_since_checkpoint() const { return runs_since_checkpoint_; }

  void tell_job_to_stop() const;
  // Lets the job end. Its files must be those of an undisturbed run of as many steps, and its spool must go.
  void finish();
  void await_empty_spool();

 private:
  struct Step {
    std::string name;
    Fd hold;
  };

  std::optional<Step> next_step();
  void observe(const std::string& step);
  void check_rollback();

  TempDir scratch_;
  Fd listener_;
  std::optional<Pool> pool_;
  std::string problem_, program_, spool_;

  int jobs_ = 0;
  unsigned seed_ = 0;
  std::string job_, folder_, log_;
  std::vector<TreeListing> committed_;  // First, the job's start.
  std::optional<TreeListing> captured_;
  bool committing_ = false;  // If the shadow is killed now, it may or may not have committed.
  bool running_ = false, leaving_ = false, may_begin_run_ = false;
  int commits_at_freeze_ = 0, failed_checkpoints_ = 0, runs_since_checkpoint_ = 0;
};

}  // namespace gleaner::test
