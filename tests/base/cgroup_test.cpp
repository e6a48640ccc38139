#include "base/cgroup.h"

#include <csignal>

#include "base/files.h"
#include "base/process.h"
#include "base/random.h"
#include "tests/support/testing.h"

namespace gleaner {
namespace {

using test::must;

TEST(Cgroup, FreezesKillsAndRemovesAWholeBranch) {
  const auto own = Cgroup::own();
  SKIP_UNLESS(own, "cgroup v2 is not mounted");
  const auto top = own->make_child("gleaner-test-" + std::to_string(random_id()));
  SKIP_UNLESS(top, "this user may not make cgroups");
  const Cgroup leaf = must(top->make_child("leaf"));
  Child sleeper = must(spawn({.argv = {"sleep", "300"}}));
  EXPECT_OK(leaf.add(sleeper.pid()));
  EXPECT_THAT(leaf.processes(), testing::ElementsAre(sleeper.pid()));
  EXPECT_THAT(top->children(), testing::ElementsAre("leaf"));

  EXPECT_FALSE(leaf.wait_until_frozen(0s));
  EXPECT_OK(top->freeze());
  EXPECT_TRUE(leaf.wait_until_frozen(60s));

  ASSERT_OK(top->remove());
  EXPECT_EQ(sleeper.wait(), (Exit{true, SIGKILL}));
  EXPECT_FALSE(path_exists(top->path()));
  EXPECT_OK(top->remove());
}

TEST(Cgroup, RefusesAnOrdinaryFolder) {
  const test::TempDir dir;
  EXPECT_FALSE(Cgroup::open(dir.path()));
}

}  // namespace
}  // namespace gleaner
