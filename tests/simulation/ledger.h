// tests/simulation/ledger.h: what has really happened to one submit host's jobs, and the invariants about that.
// It is told by the models, never by the product, and throws a Violation at the first that is broken.
#pragma once

#include <set>

#include "job/ids.h"
#include "tests/simulation/world.h"

namespace gleaner::simulation {

using job::ClaimId;
using job::JobId;
using job::RunId;

class Ledger {
 public:
  explicit Ledger(Host& home) : home_(home) {}

  void submission_acknowledged(JobId id) { jobs_[id].acknowledged = true; }
  void removal_asked(JobId id) { jobs_[id].removal_asked = true; }
  void removal_acknowledged(JobId id) { jobs_[id].removal_acknowledged = true; }

  void started(const RunId& run, const Host& workstation);
  void exited(const RunId& run) { jobs_[run.job].exited.insert(run.number); }
  // It has ended, or been killed.
  void stopped(const RunId& run) { jobs_[run.job].running.erase(run.number); }
  // After a reboot the schedd does not wait for a standard job's lease. Only the shadow's fence then holds it.
  void written_off(const RunId& run) { jobs_[run.job].written_off.insert(run.number); }

  // By a shadow.
  void served(const RunId& run);
  void settled(const RunId& run) { jobs_[run.job].settled.insert(run.number); }
  void placed(const RunId& run, bool is_result);

  // On the schedd's disk.
  void logged_termination(JobId id);
  void entered_history(JobId id, job::JobStatus status);
  void check_none_lost(const std::function<bool(JobId)>& is_stored) const;

 private:
  struct Record {
    bool acknowledged = false, removal_asked = false, removal_acknowledged = false;
    bool terminated = false, in_history = false;
    std::set<std::uint32_t> started, exited, settled, written_off;
    std::map<std::uint32_t, const Host*> running;
    std::uint32_t newest_served = 0, result = 0;
  };

  void check_superseded(const RunId& run);
  void insist(bool holds, JobId id, std::string_view otherwise) const;

  Host& home_;
  std::map<JobId, Record> jobs_;
};

}  // namespace gleaner::simulation
