#include "base/process.h"

#include <unistd.h>

#include <csignal>

#include "tests/support/testing.h"

namespace gleaner {
namespace {

using test::must;

TEST(Process, CapturesBothStreamsAndTheStatus) {
  const Captured got = must(capture({.argv = {"sh", "-c", "cat; echo oops >&2; exit 3"}}, 60s, "given"));
  EXPECT_EQ(got.out, "given");
  EXPECT_EQ(got.err, "oops\n");
  EXPECT_EQ(got.exit, (Exit{false, 3}));
}

TEST(Process, SaysWhichStepFailed) {
  EXPECT_EQ(spawn({.argv = {"/no/such"}}).error().cause, "cannot run /no/such: No such file or directory");
  EXPECT_THAT(spawn({.argv = {"true"}, .dir = "/no/such"}).error().cause, testing::HasSubstr("working folder"));
}

TEST(Process, ASignalEndsIt) {
  Child child = must(spawn({.argv = {"sleep", "1000"}}));
  EXPECT_EQ(child.wait_for(0s), std::nullopt);
  child.signal(SIGTERM);
  EXPECT_EQ(child.wait(), (Exit{true, SIGTERM}));
}

TEST(Process, CaptureHasADeadline) { EXPECT_EQ(capture({.argv = {"sleep", "1000"}}, 10ms).error().code, ETIMEDOUT); }

TEST(Process, RootsAccountComesWithoutCapabilities) {
  SKIP_UNLESS(geteuid() == 0, "needs root");
  const Command command{.argv = {"grep", "CapEff", "/proc/self/status"}, .account = must(find_account(0))};
  EXPECT_EQ(must(capture(command, 60s)).out, "CapEff:\t0000000000000000\n");
}

}  // namespace
}  // namespace gleaner
