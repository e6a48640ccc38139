// dagman/manager.h: the shell around the Engine. It has one thread, which sleeps until the nodes' log grows, a script
// ends, its job is removed, or something that was put off is due.
//
// No node is submitted twice: the journal is synced with a commit's clusters before the schedd is sent it, and while it
// is not known whether that commit arrived, nothing else is submitted.
#pragma once

#include <map>

#include "dagman/journal.h"
#include "dagman/queue_link.h"
#include "dagman/reporter.h"
#include "dagman/scripts.h"
#include "job/log_follower.h"

namespace gleaner::dagman {

// All that a run starts from.
struct Run {
  Options options;
  config::Config config;
  classad::ClassAd own_job;
  std::string folder;
  Dag dag;
  Settings settings;
  SavedRun saved;  // With no nodes for a fresh run.
};

// The limits as the DAG's own job shows them. What condor_qedit puts there counts from the next start.
inline constexpr std::pair<const char*, std::int64_t Limits::*> kLimitAttributes[] = {
    {"DAGMan_MaxJobs", &Limits::jobs},
    {"DAGMan_MaxIdle", &Limits::idle},
    {"DAGMan_MaxPreScripts", &Limits::pre},
    {"DAGMan_MaxPostScripts", &Limits::post}};

class Manager {
 public:
  // The caller has blocked SIGCHLD and SIGUSR1, and holds the DAG's lock.
  Manager(Run& run, Logbook& logbook);

  // Gives the exit status. After a failure, another Manager can go on from the journal.
  Result<int> run();

 private:
  Status start();
  Status step();
  void wait();
  Result<int> finish(int status);

  Status read_events();
  void hear(const job::Event& event);
  void hear_of_removal();
  void start_scripts();
  Status record(bool durably);
  JournalSummary summary() const { return {engine_.standing(), unconfirmed_, exit_status_}; }

  // These put off all dealings with the schedd if it fails them. Only a failure of our own files is returned.
  Status reconcile();
  Status remove_unwanted();
  Status submit_some();
  void publish();
  bool schedd_is_ready() const { return !retry_at_; }
  template <class T>
  bool answered(const Result<T>& answer);
  void wait_for(std::string_view what, const Diagnostic& problem);

  void learn(const classad::ClassAd& job);
  void withdraw_unconfirmed();

  Run& run_;
  const Dag& dag_;
  Logbook& logbook_;
  Engine engine_;
  JobMaker maker_;
  QueueLink schedd_;
  Scripts scripts_;
  StateFiles state_files_;
  std::optional<Journal> journal_;
  std::optional<job::LogFollower> nodes_log_;

  std::int32_t unconfirmed_ = 0;
  std::optional<int> exit_status_;
  std::vector<std::int32_t> unwanted_;
  bool busy_ = false;  // There may be more to do without any event.
  bool script_end_unsynced_ = false;

  // When the schedd has refused a commit, its nodes go one by one, to find the one at fault.
  std::optional<Diagnostic> refusal_;
  std::size_t to_submit_singly_ = 0;
  std::map<NodeId, std::string> refused_;

  std::optional<Time> retry_at_;
  Time reconcile_at_, publish_at_;
  Duration retry_pause_{};
  bool unpublished_ = true;
  std::vector<std::string> last_table_;
};

}  // namespace gleaner::dagman
