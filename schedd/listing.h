// schedd/listing.h: answers a query of the queue or the history one batch at a time, so that a long listing or a slow
// reader holds up nobody else.
#pragma once

#include "schedd/queue.h"
#include "schedd/store.h"
#include "wire/ad_series.h"

namespace gleaner::schedd {

class Listing {
 public:
  static Result<Listing> of(const pb::JobQuery& query);

  // Each gives the next batch, which may be empty without being the last.
  pb::JobBatch next(Queue& queue, const Caller& caller, const Settings& settings);
  Result<pb::JobBatch> next(Store& history, const Context& context);
  bool is_history() const { return query_.history(); }

 private:
  Listing(pb::JobQuery query, Selection selection)
      : query_(std::move(query)), selection_(std::move(selection)), series_(query_) {}
  Status take_history_row(const HistoryRow& row, pb::JobBatch& batch);
  void add(const classad::ClassAd& ad, pb::JobBatch& batch);
  bool full() const { return query_.limit() != 0 && listed_ >= query_.limit(); }

  pb::JobQuery query_;
  Selection selection_;
  wire::AdSeries series_;
  std::uint64_t listed_ = 0;
  std::size_t batch_bytes_ = 0;

  JobId next_job_;
  Totals selected_;

  std::optional<classad::Expr> until_;
  std::optional<std::int64_t> position_;
  std::shared_ptr<const classad::ClassAd> cluster_ad_;
  std::int32_t cluster_ = 0;
  std::uint64_t skipped_ = 0;
  bool stopped_ = false;
};

}  // namespace gleaner::schedd
