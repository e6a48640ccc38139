// schedd/store.h: the queue, the history and the ledger of runs in one SQLite file. Each thread opens its own Store.
#pragma once

#include <functional>

#include "base/sqlite.h"
#include "schedd/ledger.h"
#include "schedd/records.h"

namespace gleaner::schedd {

struct HistoryRow {
  std::int64_t position = 0;  // Rises in the order in which jobs left the queue.
  job::JobId id;
  std::string_view ad, cluster_ad;
};

struct HistoryPage {
  std::optional<job::JobId> id;  // A proc of -1 is the whole cluster.
  std::optional<std::string> owner;
  bool oldest_first = false;
  std::optional<std::int64_t> after;  // The position of the last row of the page before.
  int rows = 0;
};

inline constexpr std::int64_t kClustersSkippedAtRestore = 100'000;

class Store {
 public:
  static Result<Store> open(const std::string& path);

  Result<Snapshot> load();
  // The oldest history goes when there is more than `history_limit` jobs of it. As many runs stay whole.
  Status commit(const Transaction& transaction, std::int64_t history_limit);
  // For a copy from a backup. The queue went on from there, so its claims are void and its next ids were given out.
  Status mark_restored();
  // True also if it can't tell.
  bool may_have(job::JobId id);
  Status read_history(const HistoryPage& page, const std::function<Status(const HistoryRow&)>& sink);
  Status read_runs(job::JobId id, const std::function<bool(pb::RunRecord)>& sink);
  // The reader sees the ledger as it is at its first page, whatever is committed later.
  Result<LedgerReader> open_ledger() const;

 private:
  Store(std::string path, Database database) : path_(std::move(path)), database_(std::move(database)) {}
  Status write_jobs(const Transaction& transaction);
  Status prune_history(std::int64_t limit);

  std::string path_;
  Database database_;
};

}  // namespace gleaner::schedd
