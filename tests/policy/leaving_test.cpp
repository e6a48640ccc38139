#include "tests/policy/policy_pool.h"

namespace gleaner::test {
namespace {

TEST(Leaving, AJobThatWantsNoGracefulRemovalGetsNoSignalFirst) {
  const PolicyPool pool;
  pool.script("job", "trap 'echo warned >>$1; exit' TERM; echo ready >$1; while :; do sleep 0.1; done");
  pool.submit("executable = job\narguments = " + pool / "$(want)" +
              "\nlog = log\nwant_graceful_removal = $(want)\nqueue want in (true, false)");
  ASSERT_TRUE(pool.holds("true", "ready"));
  ASSERT_TRUE(pool.holds("false", "ready"));
  pool.output({"condor_rm", "1"});
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle"));
  EXPECT_EQ(pool.read("true"), "ready\nwarned\n");
  EXPECT_EQ(pool.read("false"), "ready\n");
}

TEST(Leaving, AStandardJobIsCheckpointedByThePolicyAndByADrain) {
  const PolicyPool pool({.config = "PERIODIC_CHECKPOINT = LastPeriodicCheckpoint == JobStart && TotalJobRunTime > 1"});
  SKIP_UNLESS(pool.output({"condor_status", "-af", "HasCheckpointing"}) == "true", "this machine can't checkpoint");
  pool.queue("universe = standard");
  ASSERT_TRUE(pool.logs("log", EventCode::checkpointed));
  pool.output({"condor_drain", "ws1"});
  ASSERT_TRUE(pool.logs("log", EventCode::evicted));
  EXPECT_EQ(pool.event_codes("log", "1.0"), "000 001 003 003 004");
}

}  // namespace
}  // namespace gleaner::test
