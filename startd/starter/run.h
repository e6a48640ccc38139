// startd/starter/run.h: one run, where the startd's orders meet the thread that does the work.
// An order acts at once, on the thread that gives it, so that it takes hold even while the worker waits for a disk.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "startd/sandbox/sandbox.h"
#include "startd/starter/peek.h"
#include "startd/starter/run_state.h"
#include "startd/starter/starter.h"
#include "startd/starter/warden.h"

namespace gleaner::startd {

// The two event descriptors that a starter's runs use in turn.
struct RunEvents {
  Fd wake, cancel;

  static Result<RunEvents> make();
};

pb::RunEnd end_with(const Setback& setback);
pb::RunEnd evicted(bool checkpointed = false);
pb::RunEnd exited(const Ending& ending);

class Run {
 public:
  using Stage = RunState::Stage;
  using Fate = RunState::Fate;

  Run(RunSpec spec, const Starter::Reporter& reporter);

  const RunSpec& spec() const { return spec_; }

  // From any thread.
  void order(pb::Order order);
  void cue(const pb::Cue& cue);
  void ask_for_sample();
  Result<JobOutputs> outputs() const;  // For a peek.
  void report(pb::Report report);
  void note(const std::string& text);
  // Ends the run as a kill order would, but with this for its end.
  void abandon(Setback setback);
  Fate fate() const;
  bool cancelled() const;

  // The rest is for the worker, which calls begin() first and end() last.
  void begin(const RunEvents& events, const Sandbox& sandbox, const Workstation::Shared& workstation);
  std::unique_ptr<JobProcesses> end(pb::RunEnd end);  // Gives up those that it had, which take a while to destroy.

  // While one lives, cancelling the run calls its function.
  class CancelHook {
   public:
    CancelHook(Run& run, std::function<void()> cancel);
    CancelHook(const CancelHook&) = delete;
    ~CancelHook();

   private:
    Run& run_;
    std::list<std::function<void()>>::iterator place_;
  };
  int cancel_event() const { return events_->cancel.get(); }

  // Waits out a suspension. False if the job is to leave and should not start.
  [[nodiscard]] bool await_clearance();
  // Waits until every node of a parallel job is ready. Nothing if the job is to leave.
  std::optional<pb::Crew> await_crew();
  // Sees the job to the start of its program. If it fails, nothing of it is left.
  [[nodiscard]] std::optional<Setback> start(Launched launched);
  void adopt(std::unique_ptr<JobProcesses> processes);
  const JobProcesses& processes() const { return *processes_; }
  const Limits& limits() const { return limits_; }
  // Holds the processes to those limits, and to their priority, until collect().
  struct Guarding {
    bool owns_shared_memory = false, was_restored = false;
  };
  void guard(Guarding guarding);
  // Returns the fate as it was at that instant.
  Fate enter(Stage stage);
  // After CRIU, which may have frozen the job again after a kill, or died with it thawed.
  void restate_freezer();
  void announce(const std::string& scratch, bool from_checkpoint);
  void show(JobOutputs outputs);

  // Reports usage meanwhile, when asked to.
  enum class Woken : std::uint8_t { ended, checkpoint, readable, told_to_finish };
  Woken wait(int also_watch = -1);
  // Waits for the last of the job's processes and enters the finishing stage. Nothing: it was killed from outside.
  std::optional<Ending> collect();
  // Whether the job had been told to leave when collect() saw it end.
  bool was_told_to_leave() const { return told_to_leave_; }

  void measure_disk_of(std::vector<std::string> dirs) { disk_dirs_ = std::move(dirs); }
  void count_bytes(std::uint64_t sent, std::uint64_t received);
  // Measures now. The result goes with the next report.
  void measure();

 private:
  void perform(const RunState::Actions& actions);
  void send(pb::Report report);
  void wake() const;
  bool await(const std::function<bool()>& condition);
  void leave_with(Setback setback, Fate fate);
  void measure_disk();
  CpuTime cgroup_time() const;

  const RunSpec spec_;
  const Starter::Reporter& reporter_;

  mutable std::mutex mutex_;  // Guards these. Only the worker changes the pointers, so it reads them freely.
  RunState state_;
  const RunEvents* events_ = nullptr;
  std::unique_ptr<JobProcesses> processes_;
  std::list<std::function<void()>> cancel_hooks_;
  std::optional<JobOutputs> outputs_;
  std::optional<Setback> abandoned_;
  std::optional<pb::Crew> crew_;
  bool told_to_finish_ = false;
  pb::Usage usage_;
  bool usage_is_news_ = false;
  bool sample_asked_ = false, disk_is_due_ = false;
  Activity sampled_activity_;
  bool ended_ = false;

  const Cgroup* cgroup_ = nullptr;
  CpuTime cgroup_time_before_;  // The cgroup serves one run after another.
  CpuTime collected_time_;
  std::vector<std::string> disk_dirs_;
  Activity activity_at_disk_;  // When those were last measured.
  bool told_to_leave_ = false;
  const Workstation::Shared* workstation_ = nullptr;
  Limits limits_;
  std::unique_ptr<Warden> warden_;  // It calls back, so it is never destroyed under the lock.
};

}  // namespace gleaner::startd
