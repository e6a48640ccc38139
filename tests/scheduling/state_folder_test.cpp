#include "negotiator/state_folder.h"

#include "base/files.h"
#include "negotiator/accounts.h"
#include "tests/support/testing.h"

namespace gleaner::negotiator {
namespace {

class StoredUsageFile : public testing::Test {
 protected:
  Status load(const std::string& content) {
    dir_.write("negotiator/usage", content);
    return folder_.load("usage", kUsageFormat, stored_);
  }

  test::TempDir dir_;
  StateFolder folder_ = test::must(StateFolder::open(test::must(config::Config::from_text("SPOOL = " + dir_.path()))));
  pb::StoredUsage stored_;
};

TEST_F(StoredUsageFile, TheFirstFormatStillOpens) {
  using namespace std::string_literals;
  // Written at second 7. The priority of "a@b" is 2.0.
  ASSERT_OK(
      load("gleaner usage 1\n\x08\x07\x12\x0e\x0a\x03"
           "a@b\x11\0\0\0\0\0\0\0\x40"s));
  Usage usage;
  Holdings holdings;
  restore_usage(stored_, usage, holdings, {Time(), 7});
  EXPECT_EQ(usage.account("a@b").priority, 2);
}

TEST_F(StoredUsageFile, ANewerFormatIsRefusedUntouched) {
  const Status loaded = load("gleaner usage 99\nnew");
  ASSERT_FALSE(loaded);
  EXPECT_THAT(loaded.error().cause, testing::HasSubstr("format 99"));
  EXPECT_EQ(test::must(read_file(dir_ / "negotiator/usage")), "gleaner usage 99\nnew");
}

TEST_F(StoredUsageFile, ADamagedOneIsKeptAside) {
  for (const char* content : {"", "junk\n", "gleaner usage 1\n\x08\x07\x12\x0e\x0a"}) {
    ASSERT_OK(load(content));
    EXPECT_EQ(stored_.ByteSizeLong(), 0U);
    EXPECT_EQ(test::must(read_file(dir_ / "negotiator/usage.damaged")), content);
  }
}

}  // namespace
}  // namespace gleaner::negotiator
