#include "schedd/listing.h"

#include <algorithm>

#include "wire/convert.h"
#include "wire/frame.h"

namespace gleaner::schedd {
namespace {

constexpr int kHistoryRowsPerTurn = 512;
// Finding a page can take a whole turn, which must not then end after one small row.
constexpr std::size_t kLeastHistoryBytesPerTurn = 64 << 10;
// Of the Demand ad that stands for a waiting job. It is shown only to those who ask for it.
const classad::Name kDemandName{"DemandName"};

void describe(const Totals& totals, pb::JobTotals& out) {
  out.set_idle(totals[JobStatus::idle]);
  out.set_running(totals[JobStatus::running]);
  out.set_removed(totals[JobStatus::removed]);
  out.set_completed(totals[JobStatus::completed]);
  out.set_held(totals[JobStatus::held]);
  out.set_suspended(totals[JobStatus::suspended]);
}

Totals totals_of(const Queue& queue, const std::string& owner) {
  const auto found = queue.totals_by_owner().find(owner);
  return found == queue.totals_by_owner().end() ? Totals() : found->second;
}

// With what is worked out rather than stored. The next proc lets a tool tell the jobs that late materialization holds
// back from those that are done.
classad::ClassAd as_shown(const Job& job, const classad::ClassAd* avoidance) {
  classad::ClassAd ad = job.ad;
  if (avoidance != nullptr) ad.update(*avoidance);
  if (job.cluster->dormant == 0) return ad;
  const std::int64_t total = ad.get_int(attr::kTotalSubmitProcs).value_or(0);
  ad.set("JobMaterializeNextProcId", std::max(total, job.cluster->dormant) - job.cluster->dormant);
  return ad;
}

// The one owner whose jobs are all that it can select, if it is so.
std::optional<std::string> sole_owner(const pb::Selection& selection) {
  if (!selection.ids().empty() || selection.owners_size() != 1) return std::nullopt;
  return selection.owners(0).substr(0, selection.owners(0).find('@'));
}

}  // namespace

Result<Listing> Listing::of(const pb::JobQuery& query) {
  TRY_ASSIGN(Selection selection, Selection::from(query.selection()));
  Listing listing(query, std::move(selection));
  if (!query.until().empty()) {
    TRY_ASSIGN(listing.until_, wire::decode_constraint(query.until()));
  }
  return listing;
}

void Listing::add(const classad::ClassAd& ad, pb::JobBatch& batch) {
  ++listed_;
  if (!query_.totals_only()) batch_bytes_ += series_.add(ad, batch);
}

pb::JobBatch Listing::next(Queue& queue, const Caller& caller, const Settings& settings) {
  pb::JobBatch batch;
  batch_bytes_ = 0;
  const auto owner = sole_owner(query_.selection());
  const bool counted = query_.totals_only() && query_.limit() == 0 && query_.selection().constraint().empty();
  if (counted && (owner || selection_.selects_all())) {
    selected_ = owner ? totals_of(queue, *owner) : queue.totals();
  } else {
    const bool wants_demand = series_.names(kDemandName);
    const std::optional<JobId> rest = queue.scan(selection_, next_job_, [&](const Job& job) {
      if (job.dormant) return true;
      selected_.add(job.status);
      const classad::ClassAd* avoidance =
          job.shape != nullptr ? queue.demand().avoidance_of(job.cluster->user) : nullptr;
      if (job.shape != nullptr && wants_demand) {
        classad::ClassAd ad = as_shown(job, avoidance);
        ad.set(kDemandName, queue.demand().name_of(*job.shape));
        add(ad, batch);
      } else if (job.cluster->dormant > 0 || avoidance != nullptr) {
        add(as_shown(job, avoidance), batch);
      } else {
        add(job.ad, batch);
      }
      return !full() && batch_bytes_ < wire::kBatchBytes;
    });
    if (rest && !full()) {
      next_job_ = *rest;
      return batch;
    }
  }
  batch.set_last(true);
  describe(selected_, *batch.mutable_selected());
  describe(totals_of(queue, caller.name), *batch.mutable_caller());
  describe(queue.totals(), *batch.mutable_everyone());
  batch.set_schedd_name(settings.host);
  batch.set_schedd_address(settings.address);
  return batch;
}

Result<pb::JobBatch> Listing::next(Store& history, const Context& context) {
  const pb::Selection& selection = query_.selection();
  HistoryPage page{.oldest_first = query_.oldest_first(), .after = position_, .rows = kHistoryRowsPerTurn};
  if (!until_) {  // That may be true of a job which is not selected.
    page.owner = sole_owner(selection);
    if (selection.ids_size() == 1 && selection.owners().empty()) page.id = wire::from_wire(selection.ids(0));
  }
  const bool selects_every_row =
      !until_ && selection.constraint().empty() && (page.owner || page.id || selection_.selects_all());
  pb::JobBatch batch;
  batch_bytes_ = 0;
  int rows = 0;
  std::size_t bytes_read = 0;
  bool paused = false, cut_short = false;
  const Status read = history.read_history(page, [&](const HistoryRow& row) -> Status {
    paused = batch_bytes_ >= wire::kBatchBytes || (bytes_read >= kLeastHistoryBytesPerTurn && context.turn_is_over());
    cut_short = stopped_ || paused;
    if (cut_short) return Diagnostic{};  // The only way to stop a statement.
    ++rows;
    bytes_read += row.ad.size();
    if (selects_every_row && skipped_ != query_.skip()) {
      ++skipped_;  // Unread, which keeps a far page quick.
      position_ = row.position;
      return {};
    }
    if (cluster_ != row.id.cluster) bytes_read += row.cluster_ad.size();
    return take_history_row(row, batch);
  });
  if (!cut_short) TRY(read);
  batch.set_last(stopped_ || (rows < page.rows && !paused));
  return batch;
}

Status Listing::take_history_row(const HistoryRow& row, pb::JobBatch& batch) {
  position_ = row.position;
  if (std::exchange(cluster_, row.id.cluster) != row.id.cluster) {
    TRY_ASSIGN(classad::ClassAd shared, wire::decode_ad(row.cluster_ad));
    cluster_ad_ = std::make_shared<const classad::ClassAd>(std::move(shared));
  }
  TRY_ASSIGN(classad::ClassAd ad, wire::decode_ad(row.ad));
  ad.chain_to(cluster_ad_);
  stopped_ = until_ && classad::holds(*until_, ad);
  if (!stopped_ && selection_.selects(row.id, ad.get_string(attr::kOwner).value_or(""), ad)) {
    if (skipped_ < query_.skip()) {
      ++skipped_;
    } else {
      add(ad, batch);
    }
  }
  stopped_ = stopped_ || full();
  return {};
}

}  // namespace gleaner::schedd
