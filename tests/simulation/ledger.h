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

// One node of a run. A run that is not parallel has only node 0.
struct Part {
  RunId run;
  std::uint32_t node = 0;

  auto operator<=>(const Part&) const = default;
  std::string text() const { return node == 0 ? run.text() : fmt::format("{} node {}", run.text(), node); }
};

class Ledger {
 public:
  explicit Ledger(Host& home) : home_(home) {}

  void submission_acknowledged(JobId id) { jobs_[id].acknowledged = true; }
  void removal_asked(JobId id) { jobs_[id].removal_asked = true; }
  void removal_acknowledged(JobId id) { jobs_[id].removal_acknowledged = true; }

  void started(const Part& part, std::size_t nodes, const Host& workstation);
  void fetched(const Part& part) { jobs_[part.run.job].fetched.insert(part); }
  void executes(const Part& part);
  void exited(const Part& part) { jobs_[part.run.job].exited.insert(part); }
  // It has ended, or been killed.
  void stopped(const Part& part) { jobs_[part.run.job].running.erase(part); }
  // After a reboot the schedd does not wait for a standard job's lease. Only the shadow's fence then holds it.
  void written_off(const RunId& run) { jobs_[run.job].written_off.insert(run.number); }

  // By a shadow.
  void served(const Part& part);
  void settled(const Part& part) { jobs_[part.run.job].settled.insert(part); }
  void placed(const Part& part, bool is_result);

  // On the schedd's disk.
  void logged_termination(JobId id);
  void entered_history(JobId id, job::JobStatus status);
  void check_none_lost(const std::function<bool(JobId)>& is_stored) const;

 private:
  struct Record {
    bool acknowledged = false, removal_asked = false, removal_acknowledged = false;
    bool terminated = false, in_history = false;
    std::set<Part> started, fetched, exited, settled, results;
    std::set<std::uint32_t> written_off;
    std::map<Part, const Host*> running;
    std::size_t nodes = 1;
    std::uint32_t newest_served = 0;
  };

  void check_superseded(const Part& part);
  void insist(bool holds, JobId id, std::string_view otherwise) const;

  Host& home_;
  std::map<JobId, Record> jobs_;
};

}  // namespace gleaner::simulation
