#include "base/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "tests/support/testing.h"

namespace gleaner {
namespace {

using test::must;

TEST(Paths, NormalForm) {
  const std::pair<const char*, const char*> cases[] = {
      {"/a//b/./c/", "/a/b/c"}, {"/../a", "/a"}, {"a/../../b", "../b"}, {"a/..", "."}, {"/", "/"}, {"a b/é", "a b/é"}};
  for (const auto& [path, want] : cases) EXPECT_EQ(normal_path(path), want);
}

TEST(Paths, WithinMeansWholeNames) {
  EXPECT_TRUE(is_within("/a/b", "/a"));
  EXPECT_TRUE(is_within("/a", "/a"));
  EXPECT_TRUE(is_within("/a", "/"));
  EXPECT_FALSE(is_within("/ab", "/a"));
}

TEST(Files, ReadingHasALimit) {
  const test::TempDir dir;
  EXPECT_EQ(read_file(dir.write("f", "12345"), 4).error().code, EFBIG);
  EXPECT_EQ(must(read_file(dir / "f", 5)), "12345");
}

TEST(Files, ReplacingLeavesOnlyTheNewFile) {
  const test::TempDir dir;
  ASSERT_OK(replace_file_durably(dir.write("f", "old"), "new", 0600));
  EXPECT_EQ(dir.read("f"), "new");
  EXPECT_THAT(must(list_dir(dir.path())), testing::ElementsAre("f"));
}

TEST(Files, BeneathRefusesWaysOut) {
  const test::TempDir dir;
  dir.write("secret", "x");
  dir.write("in/file", "y");
  ASSERT_EQ(symlink("../secret", (dir / "in/link").c_str()), 0);
  const Fd in = must(open_file(dir / "in", O_PATH));
  EXPECT_OK(open_beneath(in.get(), "file", O_RDONLY));
  EXPECT_FALSE(open_beneath(in.get(), "link", O_RDONLY));
  EXPECT_FALSE(open_beneath(in.get(), "../secret", O_RDONLY));
}

TEST(RemoveTree, TakesAnyDepthAndModeAndFollowsNoLink) {
  const test::TempDir dir;
  dir.write("kept/file", "x");
  dir.write("tree/locked/inner/file", "y");
  ASSERT_EQ(symlink("../kept", (dir / "tree/link").c_str()), 0);
  chmod((dir / "tree/locked/inner").c_str(), 0);
  chmod((dir / "tree/locked").c_str(), 0);
  Fd deep = must(open_file(dir / "tree", O_PATH));
  for (int depth = 0; depth < 3000; ++depth) {
    ASSERT_EQ(mkdirat(deep.get(), "deeper", 0700), 0);
    deep = must(open_at(deep.get(), "deeper", O_PATH));
  }
  deep.reset();
  ASSERT_OK(remove_tree(dir / "tree"));
  EXPECT_THAT(must(list_dir(dir.path())), testing::ElementsAre("kept"));
  EXPECT_EQ(dir.read("kept/file"), "x");
}

}  // namespace
}  // namespace gleaner
