#include "schedd/recalls.h"

#include "classad/codec.h"

namespace gleaner::schedd {

Status Recalls::proceed(Store& history, Gates& gates, const Context& context) {
  constexpr int kRowsAtOnce = 256;
  for (bool first = true; pending() && (first || !context.turn_is_over()); first = false) {
    const JobId watched = wanted_.front();
    int rows = 0;
    TRY(history.read_history({.id = watched, .after = position_, .rows = kRowsAtOnce}, [&](const HistoryRow& row) {
      ++rows;
      position_ = row.position;
      // How a job ended is never in its cluster's ad.
      if (const auto ad = classad::decode(row.ad)) gates.recall(watched, row.id, *ad);
      return Status();
    }));
    if (rows == kRowsAtOnce) continue;
    position_.reset();
    wanted_.pop_front();
    gates.recalled(watched);
  }
  return {};
}

}  // namespace gleaner::schedd
