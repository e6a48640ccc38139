#include "schedd/use_report.h"

#include <algorithm>

#include "schedd/run_record.h"
#include "wire/convert.h"
#include "wire/frame.h"

namespace gleaner::schedd {

Result<UseReport> UseReport::of_use(const pb::UseQuery& query) {
  UseReport report(*Selection::from({}));
  TRY_ASSIGN(report.sums_, UseSums::of(query));
  return report;
}

UseReport UseReport::of_runs(const pb::RunsQuery& query) {
  pb::Selection selection;
  *selection.add_ids() = query.job();
  UseReport report(*Selection::from(selection));
  report.listed_job_ = wire::from_wire(query.job());
  return report;
}

Result<bool> UseReport::read_queue(Queue& queue, const Context& context) {
  Status added;
  next_job_ = queue.scan(selection_, next_job_.value(), [&](const Job& job) {
    if (!job.run) return true;
    live_.insert(job.run_id());
    pb::RunRecord run = record_of(job, *job.run, context.now.wall);
    if (sums_) {
      added = sums_->add(run);
    } else {
      listed_.push_back(std::move(run));
    }
    return static_cast<bool>(added);
  });
  TRY(added);
  return has_read_queue();
}

Result<std::optional<pb::FromSchedd>> UseReport::read_ledger(Store& store, const Context& context) {
  std::optional<pb::FromSchedd> reply;
  if (!sums_) {
    TRY_ASSIGN(*reply.emplace().mutable_runs(), list_runs(store));
    return reply;
  }
  if (!summed_ && !ledger_) {
    TRY_ASSIGN(LedgerReader reader, store.open_ledger());
    ledger_.emplace(std::move(reader));
  }
  const auto counted = [this](const pb::RunRecord& run) { return live_.contains(wire::from_wire(run.id())); };
  while (!summed_) {
    TRY_ASSIGN(const bool more, ledger_->add_page(*sums_, counted));
    summed_ = !more;
    if (more && context.turn_is_over()) return reply;
  }
  ledger_.reset();  // A slow reader must not keep the write-ahead log from being folded in.
  *reply.emplace().mutable_use() = sums_->take(wire::kBatchBytes);
  return reply;
}

Result<pb::RunRecords> UseReport::list_runs(Store& store) {
  pb::RunRecords answer;
  std::size_t bytes = 0;
  TRY(store.read_runs(listed_job_, [&](pb::RunRecord run) {
    answer.set_partial(bytes >= wire::kBatchBytes);
    if (answer.partial()) return false;
    bytes += run.ByteSizeLong();
    if (!live_.contains(wire::from_wire(run.id()))) listed_.push_back(std::move(run));
    return true;
  }));
  std::ranges::sort(listed_, {}, [](const pb::RunRecord& run) { return wire::from_wire(run.id()); });
  auto first = listed_.end();
  for (bytes = 0; first != listed_.begin() && bytes < wire::kBatchBytes;) bytes += (--first)->ByteSizeLong();
  if (first != listed_.begin()) answer.set_partial(true);
  for (; first != listed_.end(); ++first) *answer.add_runs() = std::move(*first);
  return answer;
}

}  // namespace gleaner::schedd
