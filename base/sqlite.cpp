#include "base/sqlite.h"

#include <fmt/core.h>
#include <sqlite3.h>

namespace gleaner {

std::int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Database::Row::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return data == nullptr ? "" : std::string_view(data, sqlite3_column_bytes(statement_, column));
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<Database> Database::connect(const std::string& path, int flags) {
  Database database;
  database.path_ = path;
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open_v2(path.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  if (opened != SQLITE_OK) return database.last_error();
  sqlite3_busy_timeout(connection, 10'000);
  return database;
}

Result<Database> Database::open(const std::string& path, std::span<const char* const> migrations) {
  TRY_ASSIGN(Database database, connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
  TRY(database.migrate(migrations));
  return database;
}

Status Database::copy(const std::string& from, const std::string& to) {
  TRY_ASSIGN(const Database source, connect(from, SQLITE_OPEN_READONLY));
  TRY_ASSIGN(const Database target, connect(to, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
  sqlite3_backup* backup = sqlite3_backup_init(target.connection_.get(), "main", source.connection_.get(), "main");
  if (backup == nullptr) return target.last_error();
  const int stepped = sqlite3_backup_step(backup, -1);  // All pages in one read transaction.
  if (sqlite3_backup_finish(backup) != SQLITE_OK) return target.last_error();
  if (stepped != SQLITE_DONE) return Diagnostic{sqlite3_errstr(stepped), "try again", from};
  return {};
}

Status Database::migrate(std::span<const char* const> migrations) {
  std::size_t version = 0;
  // Closing would otherwise fold the write-ahead log into a file that we may be about to refuse.
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  TRY(run("PRAGMA user_version", {}, [&](const Row& row) {
    version = row.integer(0);
    return Status();
  }));
  if (version > migrations.size()) {
    return Diagnostic{
        fmt::format("this file has format {}, and this Gleaner knows only up to {}", version, migrations.size()),
        "run the newer Gleaner that wrote it", path_};
  }
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
  TRY(run_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216"));
  if (version == migrations.size()) return {};
  return transaction([&]() -> Status {
    for (const char* step : migrations.subspan(version)) TRY(run_script(step));
    return run_script(fmt::format("PRAGMA user_version = {}", migrations.size()));
  });
}

Status Database::run(const char* sql, std::initializer_list<Parameter> parameters, const RowSink& sink) {
  auto& prepared = statements_[sql];
  if (!prepared) {
    sqlite3_stmt* made = nullptr;
    if (sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &made, nullptr) != SQLITE_OK) {
      return last_error();
    }
    prepared.reset(made);
  }
  sqlite3_stmt* statement = prepared.get();
  assert(static_cast<int>(parameters.size()) == sqlite3_bind_parameter_count(statement));
  int index = 0;
  for (const Parameter& parameter : parameters) {
    const auto* bytes = std::get_if<std::string_view>(&parameter);
    const int bound = bytes == nullptr ? sqlite3_bind_int64(statement, ++index, std::get<std::int64_t>(parameter))
                                       : sqlite3_bind_blob64(statement, ++index, bytes->empty() ? "" : bytes->data(),
                                                             bytes->size(), SQLITE_STATIC);
    if (bound != SQLITE_OK) return last_error();
  }
  Status status;
  for (int step = 0; status && (step = sqlite3_step(statement)) != SQLITE_DONE;) {
    if (step != SQLITE_ROW) {
      status = last_error();
    } else if (sink) {
      status = sink(Row(statement));
    }
  }
  sqlite3_reset(statement);
  return status;
}

Status Database::transaction(const std::function<Status()>& body) {
  TRY(run("BEGIN IMMEDIATE"));
  Status status = body();
  if (status) status = run("COMMIT");
  // Some failures roll back by themselves.
  if (!status && sqlite3_get_autocommit(connection_.get()) == 0) (void)run("ROLLBACK");
  return status;
}

Status Database::run_script(const std::string& sql) {
  if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) return last_error();
  return {};
}

Diagnostic Database::last_error() const {
  const bool full = sqlite3_errcode(connection_.get()) == SQLITE_FULL;
  return {.cause = sqlite3_errmsg(connection_.get()),
          .remedy = full ? "free some space on that disk" : "check that disk and the file's permissions",
          .file = path_,
          .code = full ? ENOSPC : EIO};
}

}  // namespace gleaner
