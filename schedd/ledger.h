// schedd/ledger.h: the part of the queue's database that holds runs that have ended. The oldest are folded into one
// sum for each local day, user, group and machine, so they lose their detail and keep their totals.
#pragma once

#include <functional>
#include <span>

#include "base/sqlite.h"
#include "job/ids.h"
#include "schedd/use_sums.h"

namespace gleaner::schedd {

// Folding waits until there are this many runs to fold.
inline constexpr std::int64_t kRunsFoldedTogether = 256;

// Within a transaction, which is safe to repeat. The newest `limit` runs stay whole.
Status file_runs(Database& database, std::span<const pb::RunRecord> runs, std::int64_t limit);

// Those of the last job first, and its newest first, until `sink` returns false.
Status read_runs(Database& database, job::JobId id, const std::function<bool(pb::RunRecord)>& sink);

// Adds the ledger to some sums, a page at a time.
class LedgerReader {
 public:
  // `database` must be a connection of its own, within a read transaction, so that no fold moves a run past the reader.
  explicit LedgerReader(Database database) : database_(std::move(database)) {}

  // False after the last page. Runs for which `counted` is true are passed over.
  Result<bool> add_page(UseSums& sums, const std::function<bool(const pb::RunRecord&)>& counted);

 private:
  Database database_;
  bool reading_runs_ = false;
  std::pair<std::int64_t, std::int64_t> last_{0, 0};  // The end and the position of the last row read.
};

}  // namespace gleaner::schedd
