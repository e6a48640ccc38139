#include "tests/policy/policy_pool.h"

namespace gleaner::test {
namespace {

TEST(Rank, ALargeFavouredJobDisplacesJustEnoughOfAPartitionableSlot) {
  const PolicyPool pool({.config = "RANK = TARGET.Tier"});
  pool.queue("+Tier = 2");
  pool.queue("+Tier = 1", 3);
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 4));
  pool.queue("+Tier = 3\nrequest_cpus = 2");
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 5));
  ASSERT_TRUE(pool.prints({"condor_q", "-constraint", "JobStatus == 1", "-af", "Tier"}, "1\n1"));
  EXPECT_THAT(pool.read("log"), HasSubstr("prefers another job"));

  pool.output({"condor_rm", "3"});
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 7));
  EXPECT_EQ(std::ranges::count(pool.events("log"), EventCode::evicted, &job::Event::code), 2);
  EXPECT_EQ(pool.event_codes("log", "1.0"), "000 001");
}

TEST(Rank, ARetiringJobStaysIfItsRivalIsRemovedEvenAfterTheNegotiatorRestarts) {
  const PolicyPool pool({.cpus = 1, .config = "NUM_SLOTS = 1\nRANK = TARGET.Tier\nMAXJOBRETIREMENTTIME = 10000"});
  pool.queue("+Tier = 1");
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  pool.queue("+Tier = 2");
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Claimed Retiring"));
  pool.crash("negotiator");
  pool.output({"condor_rm", "2"});
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Claimed Busy"));
  EXPECT_EQ(pool.event_codes("log", "1.0"), "000 001");
}

TEST(Rank, AClaimGoesOnToTheFavouredJobsAheadOfAnOlderOne) {
  const PolicyPool pool({.cpus = 1, .config = "RANK = TARGET.Tier"});
  pool.queue("+Tier = 2");
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  pool.queue("+Tier = 1");
  pool.submit("executable = /bin/true\nlog = short.log\n+Tier = 2\nqueue 5");
  pool.output({"condor_rm", "1"});
  ASSERT_TRUE(pool.finishes("short.log"));
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 2));
  EXPECT_EQ(pool.event_codes("log", "2.0"), "000 001");
}

TEST(Rank, AJobThatWantsNoRetirementIsDisplacedAtOnce) {
  const PolicyPool pool({.cpus = 1, .config = "RANK = TARGET.Tier\nMAXJOBRETIREMENTTIME = 10000"});
  pool.queue("+Tier = 1\nmax_job_retirement_time = 0");
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  pool.queue("+Tier = 2");
  EXPECT_TRUE(pool.has_jobs("1 2"));
}

}  // namespace
}  // namespace gleaner::test
