// base/sqlite.h: the SQLite adapter. A connection belongs to one thread at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gleaner {

class Database {
 public:
  // Text is stored as a blob: it is users' bytes, and need not be UTF-8.
  using Parameter = std::variant<std::int64_t, std::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    std::int64_t integer(int column) const;
    std::string_view bytes(int column) const;  // Valid until the next row.

   private:
    sqlite3_stmt* statement_;
  };
  using RowSink = std::function<Status(const Row&)>;

  // Opens or makes the file, in WAL mode with every commit synced. `migrations[n]` is the SQL that takes the format
  // from version n to n + 1; the missing ones run in one transaction. A file of a newer version is refused untouched.
  static Result<Database> open(const std::string& path, std::span<const char* const> migrations);

  // Writes a new file with all that `from` holds at one moment, whatever its format, and holds up none of its writers.
  static Status copy(const std::string& from, const std::string& to);

  // `sql` is one statement and a constant: it is prepared once, and remembered by its address.
  Status run(const char* sql, std::initializer_list<Parameter> parameters = {}, const RowSink& sink = nullptr);
  // Commits what `body` does, or if anything fails none of it.
  Status transaction(const std::function<Status()>& body);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  static Result<Database> connect(const std::string& path, int flags);
  Status migrate(std::span<const char* const> migrations);
  Status run_script(const std::string& sql);
  Diagnostic last_error() const;

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace gleaner
