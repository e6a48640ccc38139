#include "base/sqlite.h"

#include <array>

#include "tests/support/testing.h"

namespace gleaner {
namespace {

using test::must;

constexpr std::array<const char*, 2> kMigrations = {"CREATE TABLE t (name BLOB)", "ALTER TABLE t ADD size DEFAULT 7"};

std::string rows_of(Database& database) {
  std::string rows;
  must(database.run("SELECT name, size FROM t", {}, [&](const Database::Row& row) {
    rows += std::string(row.bytes(0)) + "=" + std::to_string(row.integer(1)) + ";";
    return Status();
  }));
  return rows;
}

TEST(Database, AnOlderFileIsMigratedWithItsRows) {
  const test::TempDir dir;
  ASSERT_OK(
      must(Database::open(dir / "db", std::span(kMigrations).first(1))).run("INSERT INTO t VALUES (?)", {"a\xff"}));
  Database database = must(Database::open(dir / "db", kMigrations));
  EXPECT_EQ(rows_of(database), "a\xff=7;");
}

TEST(Database, ANewerFileIsRefusedUntouched) {
  const test::TempDir dir;
  ASSERT_OK(Database::open(dir / "db", kMigrations));
  const std::string before = dir.read("db");
  EXPECT_THAT(Database::open(dir / "db", std::span(kMigrations).first(1)).error().cause,
              testing::HasSubstr("format 2"));
  EXPECT_EQ(dir.read("db"), before);
}

TEST(Database, AFailedTransactionLeavesNothing) {
  const test::TempDir dir;
  Database database = must(Database::open(dir / "db", kMigrations));
  EXPECT_FALSE(database.transaction([&]() -> Status {
    TRY(database.run("INSERT INTO t VALUES ('a', 1)"));
    return database.run("INSERT INTO missing VALUES (1)");
  }));
  EXPECT_EQ(rows_of(database), "");
}

}  // namespace
}  // namespace gleaner
