// schedd/queue.h: the jobs, their states, and what follows from each change of state.
// A change is made in two steps: a transition alters the job and logs its event, and review() then applies policy,
// puts the job in line or takes it out of the queue. Review is safe to repeat, so a restart simply reviews every job.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <set>

#include "schedd/demand.h"
#include "schedd/gates.h"
#include "schedd/policy.h"
#include "schedd/selection.h"
#include "schedd/submission.h"

namespace gleaner::schedd {

bool is_super_user(const Caller& caller, const Settings& settings);

class Totals {
 public:
  void add(JobStatus status, std::int64_t count = 1) { counts_.at(static_cast<std::size_t>(status)) += count; }
  std::int64_t operator[](JobStatus status) const { return counts_.at(static_cast<std::size_t>(status)); }
  bool operator==(const Totals&) const = default;

 private:
  std::array<std::int64_t, 8> counts_{};
};

class Queue {
 public:
  explicit Queue(Context& context) : context_(context), demand_(context) {}
  // A job whose record can't be read is left on disk as it is, and named in the result.
  std::vector<JobId> restore(Snapshot& snapshot);

  Result<std::int32_t> reserve_cluster();
  bool was_issued(std::int32_t cluster) const { return cluster > 0 && cluster <= last_cluster_; }
  Status add(const Caller& caller, Submission& submission);
  // Whether the caller may move those of the selected jobs that are theirs to that account.
  Status check_move(const Caller& caller, const Selection& selection, const std::string& account);

  Job* find(JobId id);
  Job* find(const RunId& run);  // Null unless that is the job's live run.
  std::map<JobId, Job>& jobs() { return jobs_; }
  // Visits the selected jobs from `from` on, dormant ones too, until the turn is over or `visit` returns false. Gives
  // the id to go on from, or nothing at the end. `visit` may drop its job.
  std::optional<JobId> scan(const Selection& selection, JobId from, const std::function<bool(Job&)>& visit);
  const Totals& totals() const { return totals_; }
  const std::map<std::string, Totals>& totals_by_owner() const { return totals_by_owner_; }
  Demand& demand() { return demand_; }
  Gates& gates() { return gates_; }
  // The next job for the submit host itself to run.
  Job* next_local() { return local_line_.empty() ? nullptr : &jobs_.at(*local_line_.begin()); }

  // Transitions. Holding or removing a running job abandons its run and orders it to leave.
  void set_status(Job& job, JobStatus status);
  void hold(Job& job, const Hold& why);
  void release(Job& job, const std::string& reason);
  void remove(Job& job, const std::string& reason);
  // Logs the end of a removed job, once nothing of it runs.
  void log_removal(Job& job);
  // Takes a job out of the queue at once, whatever its state. `job` is gone afterwards.
  void drop(Job& job);
  void order(Job& job, pb::Order order);
  // Once a lost link is back.
  void repeat_orders(Job& job);
  // Deletes its checkpoints.
  void discard_spool(const Job& job);

  void replace_ad(Job& job, classad::ClassAd ad);
  // Call after any change to a job's ad or run.
  void changed(Job& job);
  // `event` is called only if the job has a log.
  template <class Event>
  void log(const Job& job, const Event& event) {
    if (has_log(job.ad)) append_event(job.cluster->user, job.ad, event());
  }

  void review();      // As far as this turn allows.
  void review_all();  // After the pool's policy has changed.
  // When review() next has something to do, if nothing else happens.
  std::optional<UnixTime> next_wakeup() const;
  // Adds the changed jobs to the context's transaction.
  void save();
  bool has_unsaved() const { return !unsaved_.empty(); }

 private:
  Cluster& insert_cluster(std::int32_t id, uid_t user, classad::ClassAd ad);
  Job& insert_job(Cluster& cluster, std::int32_t proc, classad::ClassAd ad, bool dormant);
  Status check_account(const Caller& caller, const std::string& account) const;
  void announce(Job& job);
  void count(const Job& job, std::int64_t amount);
  void abandon_run(Job& job, pb::Order order);
  void send_order(const Job& job, pb::Order order);
  static bool has_log(const classad::ClassAd& ad);
  // To the job's own log, and to its DAG's.
  void append_event(uid_t user, const classad::ClassAd& ad, std::string text);

  // In queue_review.cpp.
  bool has_backlog() const { return !unreviewed_.empty() || !hungry_clusters_.empty(); }
  void remove_orphaned_nodes();
  void follow_wall_clock();
  void want_review(Job& job);
  void review_woken();
  void review(Job& job);
  void enforce(Job& job, const Verdict& verdict);
  void line_up(Job& job);
  bool is_due(Job& job);
  void step_out_of_line(Job& job);
  void wake_at(Job& job, UnixTime when);
  void wake_dormant(Cluster& cluster);

  Context& context_;
  std::map<std::int32_t, Cluster> clusters_;
  std::map<JobId, Job> jobs_;
  Totals totals_;
  std::map<std::string, Totals> totals_by_owner_;
  Headcount headcount_;
  Demand demand_;
  Gates gates_{*this, context_};
  std::set<JobId> local_line_;
  std::int32_t last_cluster_ = 0;
  std::uint64_t last_event_ = 0;

  std::vector<JobId> unsaved_;
  std::deque<JobId> unreviewed_;
  std::set<std::int32_t> hungry_clusters_;
  std::map<std::int64_t, uid_t> removed_dags_;  // By cluster. Their nodes' jobs are still to be removed.
  std::set<std::pair<UnixTime, JobId>> wakeups_;
  std::optional<UnixTime> booted_;  // As the wall clock last had it.
};

}  // namespace gleaner::schedd
