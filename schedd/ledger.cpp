#include "schedd/ledger.h"

#include <algorithm>
#include <ctime>

#include "schedd/records.h"
#include "wire/use.h"

namespace gleaner::schedd {
namespace {

constexpr int kLedgerRowsPerPage = 256;

// Midnight at the start of the day that is `days` after the one that `when` is in.
UnixTime local_midnight(UnixTime when, int days) {
  const auto seconds = static_cast<std::time_t>(when);
  tm day{};
  ::localtime_r(&seconds, &day);
  day.tm_mday += days;
  day.tm_hour = day.tm_min = day.tm_sec = 0;
  day.tm_isdst = -1;
  return std::mktime(&day);
}

Status add_to_day(Database& database, pb::Use use) {
  TRY(database.run("SELECT use FROM days WHERE ended = ? AND user = ? AND charged_group = ? AND machine = ?",
                   {use.until(), use.user(), use.group(), use.machine()}, [&use](const Database::Row& row) {
                     pb::Use before;
                     if (before.ParseFromString(std::string(row.bytes(0)))) wire::add_use(use, before);
                     return Status();
                   }));
  return database.run("REPLACE INTO days (started, ended, user, charged_group, machine, use) VALUES (?, ?, ?, ?, ?, ?)",
                      {use.since(), use.until(), use.user(), use.group(), use.machine(), use.SerializeAsString()});
}

// The sums of each day, by when it begins.
using Days = std::map<UnixTime, UseSums>;

Status fold_run(const pb::RunRecord& run, Days& days) {
  for (UnixTime at = std::max<UnixTime>(run.started(), 0); at < run.ended();) {
    auto day = days.upper_bound(at);
    if (day == days.begin() || (--day)->second.until() <= at) {
      pb::UseQuery query;
      query.add_edges(std::clamp<UnixTime>(local_midnight(at, 0), 0, at));
      query.add_edges(std::max(local_midnight(at, 1), at + 1));
      query.set_by_user(true);
      query.set_by_group(true);
      query.set_by_machine(true);
      TRY_ASSIGN(UseSums sums, UseSums::of(query));
      day = days.emplace(query.edges(0), std::move(sums)).first;
    }
    TRY(day->second.add(run));
    at = day->second.until();
  }
  return {};
}

Status fold_through(Database& database, std::int64_t position) {
  Days days;
  TRY(database.run("DELETE FROM runs WHERE position <= ? RETURNING record", {position},
                   [&days](const Database::Row& row) {
                     pb::RunRecord run;
                     return run.ParseFromString(std::string(row.bytes(0))) ? fold_run(run, days) : Status();
                   }));
  for (auto& [midnight, sums] : days) {
    pb::UseBatch batch = sums.take(SIZE_MAX);
    for (pb::Use& use : *batch.mutable_uses()) TRY(add_to_day(database, std::move(use)));
  }
  return {};
}

}  // namespace

Status file_runs(Database& database, std::span<const pb::RunRecord> runs, std::int64_t limit) {
  for (const pb::RunRecord& run : runs) {
    TRY(database.run("INSERT OR IGNORE INTO runs (job, number, started, ended, record) VALUES (?, ?, ?, ?, ?)",
                     {key_of({run.id().cluster(), run.id().proc()}), run.id().number(), run.started(), run.ended(),
                      run.SerializeAsString()}));
  }
  std::int64_t first = 0, last = 0;
  TRY(database.run("SELECT (SELECT min(position) FROM runs), (SELECT max(position) FROM runs)", {},
                   [&](const Database::Row& row) {
                     first = row.integer(0);
                     last = row.integer(1);
                     return Status();
                   }));
  // This transaction's own runs stay, or repeating it would count them twice.
  const std::int64_t last_to_fold = last - std::max(limit, std::ssize(runs));
  for (; first + kRunsFoldedTogether - 1 <= last_to_fold; first += kRunsFoldedTogether) {
    TRY(fold_through(database, first + kRunsFoldedTogether - 1));
  }
  return {};
}

Status read_runs(Database& database, job::JobId id, const std::function<bool(pb::RunRecord)>& sink) {
  const auto [first, last] = job::range_of(id);
  bool wanted = true;
  const Status read = database.run("SELECT record FROM runs WHERE job BETWEEN ? AND ? ORDER BY job DESC, number DESC",
                                   {key_of(first), key_of(last)}, [&](const Database::Row& row) -> Status {
                                     pb::RunRecord run;
                                     if (run.ParseFromString(std::string(row.bytes(0)))) wanted = sink(std::move(run));
                                     if (wanted) return {};
                                     return Diagnostic{};  // The only way to stop a statement.
                                   });
  return wanted ? read : Status();
}

Result<bool> LedgerReader::add_page(UseSums& sums, const std::function<bool(const pb::RunRecord&)>& counted) {
  last_ = std::max(last_, {sums.since(), 0});
  int rows = 0;
  pb::RunRecord run;
  pb::Use day;
  const auto take = [&](const Database::Row& row) -> Status {
    ++rows;
    last_ = {row.integer(0), row.integer(1)};
    if (row.integer(2) >= sums.until()) return {};
    const std::string_view bytes = row.bytes(3);
    const int size = static_cast<int>(bytes.size());
    if (!reading_runs_) return day.ParseFromArray(bytes.data(), size) ? sums.add(day) : Status();
    return run.ParseFromArray(bytes.data(), size) && !counted(run) ? sums.add(run) : Status();
  };
// In two halves, since SQLite would seek only to the end and not to the position within it.
#define PAGE(table, column)                                 \
  "SELECT ended, position, started, " column " FROM " table \
  " WHERE ended = ?1 AND position > ?2 "                    \
  "UNION ALL SELECT ended, position, started, " column " FROM " table " WHERE ended > ?1 ORDER BY 1, 2 LIMIT ?3"
  TRY(database_.run(reading_runs_ ? PAGE("runs", "record") : PAGE("days", "use"),
                    {last_.first, last_.second, kLedgerRowsPerPage}, take));
#undef PAGE
  if (rows == kLedgerRowsPerPage) return true;
  last_ = {0, 0};
  return !std::exchange(reading_runs_, true);
}

}  // namespace gleaner::schedd
