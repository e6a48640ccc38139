// web/jobs.h: jobs as the API shows them, and a copy of the queue from which pages are cut. No I/O here.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "classad/classad.h"
#include "job/ids.h"
#include "web/response.h"
#include "web/routes.h"

namespace gleaner::web {

// Longer texts are cut short, which bounds the memory that a job takes here.
inline constexpr std::size_t kMaxRowText = 300;

struct JobRow {
  job::JobId id;
  job::JobStatus status = job::JobStatus::idle;
  job::Universe universe = job::Universe::vanilla;
  bool is_dag = false;
  std::string owner, name, command, arguments, machine, hold_reason, node;
  UnixTime submitted = 0, since = 0;
  std::int64_t cpus = 0, gpus = 0, starts = 0, checkpoints = 0, earlier_run_seconds = 0;
  std::optional<std::int64_t> memory_mib, exit_code, exit_signal, dag;

  static const std::vector<std::string>& attributes();  // What from() reads.
  static JobRow from(const classad::ClassAd& ad);
  Json json() const;
};

class JobTotals {
 public:
  void add(job::JobStatus status, std::int64_t count = 1) { counts_[status] += count; }
  std::int64_t operator[](job::JobStatus status) const;
  std::vector<std::pair<std::string_view, std::int64_t>> by_name() const;  // Every state.
  bool empty() const;
  Json json() const;

 private:
  std::map<job::JobStatus, std::int64_t> counts_;
};

struct JobFilter {
  JobRange range;
  std::set<job::JobStatus> states;  // Empty: all.
  std::string machine, search;
  std::optional<std::int64_t> dag;
  bool newest_first = true;

  static Result<JobFilter> of(const Call& call);
  bool passes(const JobRow& job) const;  // Whatever its state.
};

class JobTable {
 public:
  void put(JobRow job);
  void erase(job::JobId id);
  const JobRow* find(job::JobId id) const;

  const JobTotals& totals() const { return totals_; }
  const std::map<std::string, JobTotals>& totals_by_owner() const { return totals_by_owner_; }
  Json page(const JobFilter& filter) const;

 private:
  void count(const JobRow& job, std::int64_t amount);

  std::map<job::JobId, JobRow> jobs_;
  JobTotals totals_;
  std::map<std::string, JobTotals> totals_by_owner_;
};

}  // namespace gleaner::web
