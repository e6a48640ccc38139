// schedd/use_report.h: answers queries of runs and of use, from the live runs in the queue and then from the ledger.
// A run that ends between the two is counted once.
#pragma once

#include <set>

#include "schedd/queue.h"
#include "schedd/store.h"

namespace gleaner::schedd {

class UseReport {
 public:
  static Result<UseReport> of_use(const pb::UseQuery& query);
  static UseReport of_runs(const pb::RunsQuery& query);

  // The first step, as far as this turn allows. True when it is done.
  Result<bool> read_queue(Queue& queue, const Context& context);
  bool has_read_queue() const { return !next_job_; }
  // The second, once all that happened before the first was done is committed. Gives the next reply if one is ready.
  Result<std::optional<pb::FromSchedd>> read_ledger(Store& store, const Context& context);

 private:
  explicit UseReport(Selection selection) : selection_(std::move(selection)) {}
  Result<pb::RunRecords> list_runs(Store& store);

  Selection selection_;
  std::optional<JobId> next_job_ = JobId{};
  std::set<RunId> live_;

  JobId listed_job_;
  std::vector<pb::RunRecord> listed_;

  std::optional<UseSums> sums_;
  std::optional<LedgerReader> ledger_;
  bool summed_ = false;
};

}  // namespace gleaner::schedd
