#include "schedd/store.h"

#include <array>
#include <limits>
#include <utility>

namespace gleaner::schedd {
namespace {

using Row = Database::Row;

// A released step never changes: a new format is one more step.
constexpr std::array<const char*, 2> kMigrations = {R"sql(
  CREATE TABLE state (last_cluster INTEGER NOT NULL, boot_id BLOB NOT NULL);
  INSERT INTO state VALUES (0, x'');
  -- A cluster stays for as long as the queue or the history has one of its jobs.
  CREATE TABLE clusters (id INTEGER PRIMARY KEY, user INTEGER NOT NULL, ad BLOB NOT NULL);
  -- id is cluster * 2^32 + proc.
  CREATE TABLE jobs (id INTEGER PRIMARY KEY, dormant INTEGER NOT NULL, runs INTEGER NOT NULL, ad BLOB NOT NULL,
                     run BLOB NOT NULL);
  CREATE TABLE history (position INTEGER PRIMARY KEY, id INTEGER NOT NULL, owner BLOB NOT NULL, ad BLOB NOT NULL);
  CREATE INDEX history_by_id ON history (id);
  CREATE INDEX history_by_owner ON history (owner);
  CREATE TABLE claims (id INTEGER PRIMARY KEY, claim BLOB NOT NULL);
  CREATE TABLE events (user INTEGER NOT NULL, sequence INTEGER NOT NULL, path BLOB NOT NULL, text BLOB NOT NULL,
                       PRIMARY KEY (user, sequence)) WITHOUT ROWID;
)sql",
                                                    R"sql(
  CREATE TABLE runs (position INTEGER PRIMARY KEY, job INTEGER NOT NULL, number INTEGER NOT NULL,
                     started INTEGER NOT NULL, ended INTEGER NOT NULL, record BLOB NOT NULL, UNIQUE (job, number));
  CREATE INDEX runs_by_end ON runs (ended);
  CREATE TABLE days (position INTEGER PRIMARY KEY, started INTEGER NOT NULL, ended INTEGER NOT NULL,
                     user BLOB NOT NULL, charged_group BLOB NOT NULL, machine BLOB NOT NULL, use BLOB NOT NULL,
                     UNIQUE (ended, user, charged_group, machine));
  CREATE INDEX days_by_end ON days (ended);
)sql"};

constexpr std::int64_t kLastPosition = std::numeric_limits<std::int64_t>::max();

job::JobId id_of(std::int64_t key) { return {static_cast<std::int32_t>(key >> 32), static_cast<std::int32_t>(key)}; }
std::int64_t stored(std::uint64_t number) { return static_cast<std::int64_t>(number); }

}  // namespace

Result<Store> Store::open(const std::string& path) {
  TRY_ASSIGN(Database database, Database::open(path, kMigrations));
  return Store(path, std::move(database));
}

Result<Snapshot> Store::load() {
  Snapshot snapshot;
  const auto each = [this](const char* sql, const std::function<void(const Row&)>& take) {
    return database_.run(sql, {}, [&take](const Row& row) {
      take(row);
      return Status();
    });
  };
  TRY(each("SELECT last_cluster, boot_id FROM state", [&](const Row& row) {
    snapshot.last_cluster = static_cast<std::int32_t>(row.integer(0));
    snapshot.boot_id = row.bytes(1);
  }));
  TRY(each("SELECT id, user, ad FROM clusters WHERE id IN (SELECT id >> 32 FROM jobs)", [&](const Row& row) {
    snapshot.clusters.push_back(
        {static_cast<std::int32_t>(row.integer(0)), static_cast<uid_t>(row.integer(1)), std::string(row.bytes(2))});
  }));
  TRY(each("SELECT id, dormant, runs, ad, run FROM jobs ORDER BY id", [&](const Row& row) {
    snapshot.jobs.push_back({id_of(row.integer(0)), row.integer(1) != 0, static_cast<std::uint32_t>(row.integer(2)),
                             std::string(row.bytes(3)), std::string(row.bytes(4))});
  }));
  TRY(each("SELECT claim FROM claims", [&](const Row& row) { snapshot.claims.emplace_back(row.bytes(0)); }));
  TRY(each("SELECT sequence, user, path, text FROM events ORDER BY user, sequence", [&](const Row& row) {
    snapshot.events.push_back({static_cast<std::uint64_t>(row.integer(0)), static_cast<uid_t>(row.integer(1)),
                               std::string(row.bytes(2)), std::string(row.bytes(3))});
  }));
  return snapshot;
}

Status Store::mark_restored() {
  return database_.run("UPDATE state SET boot_id = ?, last_cluster = min(last_cluster + ?, 2147483647)",
                       {kFromBackup, kClustersSkippedAtRestore});
}

Status Store::commit(const Transaction& transaction, std::int64_t history_limit) {
  return database_.transaction([&]() -> Status {
    TRY(write_jobs(transaction));
    if (!transaction.history.empty()) TRY(prune_history(history_limit));
    if (!transaction.runs.empty()) TRY(file_runs(database_, transaction.runs, history_limit));
    for (const auto& [id, claim] : transaction.claims) {
      const std::int64_t key = stored(static_cast<std::uint64_t>(id));
      TRY(claim ? database_.run("REPLACE INTO claims VALUES (?, ?)", {key, *claim})
                : database_.run("DELETE FROM claims WHERE id = ?", {key}));
    }
    for (const EventRecord& event : transaction.events) {
      TRY(database_.run("REPLACE INTO events VALUES (?, ?, ?, ?)",
                        {event.user, stored(event.sequence), event.path, event.text}));
    }
    for (const auto& [user, sequence] : transaction.synced_events) {
      TRY(database_.run("DELETE FROM events WHERE user = ? AND sequence <= ?", {user, stored(sequence)}));
    }
    if (transaction.boot_id) TRY(database_.run("UPDATE state SET boot_id = ?", {*transaction.boot_id}));
    return {};
  });
}

Status Store::write_jobs(const Transaction& transaction) {
  for (const ClusterRecord& cluster : transaction.clusters) {
    TRY(database_.run("REPLACE INTO clusters VALUES (?, ?, ?)", {cluster.id, cluster.user, cluster.ad}));
    TRY(database_.run("UPDATE state SET last_cluster = max(last_cluster, ?)", {cluster.id}));
  }
  for (const JobRecord& job : transaction.jobs) {
    TRY(database_.run("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?)",
                      {key_of(job.id), job.dormant ? 1 : 0, job.runs, job.ad, job.run}));
  }
  for (const job::JobId id : transaction.dropped_jobs)
    TRY(database_.run("DELETE FROM jobs WHERE id = ?", {key_of(id)}));
  // A commit that was reported as failed may have gone through, and is then repeated.
  for (const HistoryRecord& job : transaction.history) {
    TRY(database_.run(
        "INSERT INTO history (id, owner, ad) SELECT ?1, ?2, ?3 WHERE NOT EXISTS (SELECT 1 FROM history WHERE id = ?1)",
        {key_of(job.id), job.owner, job.ad}));
  }
  return {};
}

Status Store::prune_history(std::int64_t limit) {
  std::vector<std::int32_t> clusters;
  TRY(database_.run("DELETE FROM history WHERE position <= (SELECT max(position) FROM history) - ? RETURNING id",
                    {limit}, [&](const Row& row) {
                      const std::int32_t cluster = id_of(row.integer(0)).cluster;
                      if (clusters.empty() || clusters.back() != cluster) clusters.push_back(cluster);
                      return Status();
                    }));
  for (const std::int32_t cluster : clusters) {
    TRY(database_.run(
        "DELETE FROM clusters WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM jobs WHERE id BETWEEN ?2 AND ?3)"
        " AND NOT EXISTS (SELECT 1 FROM history WHERE id BETWEEN ?2 AND ?3)",
        {cluster, key_of({cluster, 0}), key_of({cluster, job::kLastProc})}));
  }
  return {};
}

bool Store::may_have(job::JobId id) {
  bool found = false;
  const Status asked = database_.run("SELECT 1 FROM jobs WHERE id = ?", {key_of(id)}, [&found](const Row&) {
    found = true;
    return Status();
  });
  return found || !asked;
}

Status Store::read_history(const HistoryPage& page, const std::function<Status(const HistoryRow&)>& sink) {
// Each of the three ways in has its own statement, so that it uses its own index. The ads are read apart from those, or
// SQLite would copy a cluster's ad for every row of the page in order to sort them.
#define HISTORY(index, condition, direction)                                                        \
  "SELECT position, id FROM history " index " WHERE position > ?1 AND position < ?2 AND " condition \
  " ORDER BY position " direction " LIMIT ?3"
#define EITHER_WAY(index, condition) \
  (page.oldest_first ? HISTORY(index, condition, "ASC") : HISTORY(index, condition, "DESC"))
  const std::int64_t above = page.oldest_first ? page.after.value_or(0) : 0;
  const std::int64_t below = page.oldest_first ? kLastPosition : page.after.value_or(kLastPosition);
  std::optional<std::int32_t> cluster;
  std::string cluster_ad;
  const auto take = [&](const Row& chosen) -> Status {
    const job::JobId id = id_of(chosen.integer(1));
    if (std::exchange(cluster, id.cluster) != id.cluster) {
      cluster_ad.clear();
      TRY(database_.run("SELECT ad FROM clusters WHERE id = ?", {id.cluster}, [&cluster_ad](const Row& row) {
        cluster_ad = row.bytes(0);
        return Status();
      }));
    }
    return database_.run("SELECT ad FROM history WHERE position = ?", {chosen.integer(0)},
                         [&](const Row& row) { return sink({chosen.integer(0), id, row.bytes(0), cluster_ad}); });
  };
  if (page.id) {
    const auto [first, last] = job::range_of(*page.id);
    return database_.run(EITHER_WAY("INDEXED BY history_by_id", "id BETWEEN ?4 AND ?5"),
                         {above, below, page.rows, key_of(first), key_of(last)}, take);
  }
  if (page.owner) return database_.run(EITHER_WAY("", "owner = ?4"), {above, below, page.rows, *page.owner}, take);
  return database_.run(EITHER_WAY("", "TRUE"), {above, below, page.rows}, take);
#undef EITHER_WAY
#undef HISTORY
}

Status Store::read_runs(job::JobId id, const std::function<bool(pb::RunRecord)>& sink) {
  return schedd::read_runs(database_, id, sink);
}

Result<LedgerReader> Store::open_ledger() const {
  TRY_ASSIGN(Database database, Database::open(path_, kMigrations));
  TRY(database.run("BEGIN"));
  return LedgerReader(std::move(database));
}

}  // namespace gleaner::schedd
