#include "base/files.h"
#include "tests/scheduling/steps.h"

namespace gleaner::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::Not;

std::string submitter_of(const Pool& pool, const std::string& account) {
  return account + "@" + pool.output({"condor_config_val", "UID_DOMAIN"});
}

TEST(SharedPool, TheNextFreedCoreGoesToTheLatecomerThoughTheFirstQueueCouldRefillIt) {
  const PolicyPool pool({.cpus = 2});
  const std::string jobs = jobs_that_end_on_cue(pool);
  pool.submit(jobs + "accounting_group_user = ann\nqueue 5");
  ASSERT_TRUE(pool.has_jobs("2 2 1 1 1"));
  pool.submit(jobs + "accounting_group_user = bob\nqueue 2");
  ASSERT_TRUE(analysis_says(pool, "1.2", "comes after bob@"));
  pool.write("go1.0", "");
  ASSERT_TRUE(pool.has_jobs("2 1 1 1 2 1"));
  const std::string slot = pool.attribute("1.1", "RemoteHost");
  pool.write("go1.1", "");
  ASSERT_TRUE(pool.has_jobs("2 1 1 2 1"));
  EXPECT_EQ(pool.attribute("1.2", "RemoteHost"), slot);
}

TEST(SharedPool, JobsOfDifferentShapesStartInOrderWhenSeveralCoresAreFree) {
  const PolicyPool pool({.cpus = 4});
  pool.submit(kEndlessJob + std::string("queue priority, request_memory from (\n"
                                        "0 100\n 0 200\n 0 100\n 0 100\n 9 100\n 5 200\n 0 200\n)"));
  EXPECT_TRUE(pool.has_jobs("2 2 1 1 2 2 1"));
}

TEST(SharedPool, AJobDoesNotInheritTheLargerSlotOfTheOneBefore) {
  const PolicyPool pool({.config = "MACHINE_RESOURCE_Cards = a, b"});
  pool.script("count", "echo $_CONDOR_AssignedCards | tr , ' ' | wc -w");
  pool.submit("executable = count\noutput = out.$(Process)\nlog = log\nqueue request_cards in (2, 1, 2, 1)");
  ASSERT_TRUE(pool.finishes("log"));
  EXPECT_EQ(pool.read("out.0") + pool.read("out.1") + pool.read("out.2") + pool.read("out.3"), "2\n1\n2\n1\n");
}

TEST(SharedPool, AClaimIsNotReusedWhenAPreferredMachineHasRoom) {
  for (const std::string one_at_a_time : {"max_materialize = 1", "concurrency_limits = solver"}) {
    const PolicyPool pool({.workstations = 2, .cpus = 1, .config = "SOLVER_LIMIT = 1"});
    pool.queue("requirements = Machine == \"ws2\"");
    ASSERT_TRUE(pool.has_jobs("2"));
    pool.queue("rank = Machine == \"ws2\"\n" + one_at_a_time, 2);
    ASSERT_TRUE(pool.prints({"condor_q", "2.0", "-af", "splitSlotName(RemoteHost)[1]"}, "ws1"));
    pool.output({"condor_rm", "1.0"});
    ASSERT_TRUE(pool.prints({"condor_status", "ws2", "-af", "Cpus"}, "1"));
    if (one_at_a_time.ends_with("solver")) {
      ASSERT_TRUE(analysis_says(pool, "2.1", "policy holds it back"));
    }
    pool.output({"condor_rm", "2.0"});
    EXPECT_TRUE(pool.prints({"condor_q", "2.1", "-af", "splitSlotName(RemoteHost)[1]"}, "ws2")) << one_at_a_time;
  }
}

TEST(SharedPool, ALimitAndUsageOutliveTheNegotiatorAndTheCollector) {
  const PolicyPool pool({.config = "SOLVER_LIMIT = 2\nPRIORITY_HALFLIFE = 200"});
  const std::string ann = submitter_of(pool, "ann");
  pool.output({"condor_userprio", "-setfactor", ann, "50"});
  pool.queue("concurrency_limits = solver\naccounting_group_user = ann", 3);
  ASSERT_TRUE(pool.has_jobs("2 2 1"));
  ASSERT_TRUE(analysis_says(pool, "1.2", "The concurrency limit solver is 2. 2 in use"));
  pool.output({"condor_userprio", "-setaccum", ann, "7200"});
  for (const char* daemon : {"negotiator", "collector"}) {
    pool.crash(daemon);
    pool.submit("executable = /bin/true\nlog = short.log\nqueue");
    ASSERT_TRUE(pool.finishes("short.log"));
    ASSERT_TRUE(analysis_says(pool, "1.2", "The concurrency limit solver is 2. 2 in use"));
    EXPECT_TRUE(pool.has_jobs("2 2 1"));
  }
  EXPECT_THAT(pool.output({"condor_userprio"}), ContainsRegex("ann@[^ ]+ +[0-9.]+ +50.00 +2 +2\\.[0-9]+ +<now>"));
  EXPECT_THAT(pool.output({"condor_userprio", "-getreslist", ann}), HasSubstr("Resources Used: 2"));
  pool.output({"condor_rm", "1.0"});
  EXPECT_TRUE(pool.has_jobs("2 2"));
  pool.output({"condor_userprio", "-resetusage", ann});
  EXPECT_TRUE(
      pool.prints({"condor_userprio", "ann", "-af", "WeightedAccumulatedUsage < 3600", "PriorityFactor"}, "true 50.0"));
}

TEST(SharedPool, OnlyAnAdministratorChangesPriorities) {
  SKIP_UNLESS(::geteuid() == 0, "only root can act as a second user");
  const PolicyPool pool;
  const Captured said = pool.run_as("daemon", {"condor_userprio", "-setfactor", "daemon@x", "1"});
  EXPECT_EQ(said.exit.code, 1);
  EXPECT_THAT(said.err, HasSubstr("administrators"));
  EXPECT_THAT(pool.refusal({"condor_userprio", "-setfactor", "ann@x", "soon"}), HasSubstr("needs a number"));
  EXPECT_THAT(pool.output({"condor_userprio", "-allusers"}), HasSubstr("Number of users: 0"));
}

TEST(SharedPool, GroupsShowTheirQuotasAndQueuesAreCapped) {
  const PolicyPool pool({.config = "GROUP_NAMES = lab\nGROUP_QUOTA_DYNAMIC_lab = 0.5\nMAX_JOBS_PER_GROUP = 3\n"
                                   "MAX_JOBS_PER_OWNER = 4"});
  pool.queue("accounting_group = lab\naccounting_group_user = ann", 3);
  ASSERT_TRUE(pool.has_jobs("2 2 1"));
  ASSERT_TRUE(analysis_says(pool, "1.2", "The limit on cores for lab is 2"));
  EXPECT_THAT(pool.output({"condor_userprio"}), ContainsRegex("\nlab +0.50 no +1000.00 +2 .* 3 *\n  ann@"));
  EXPECT_TRUE(pool.prints({"condor_status", "-constraint", "JobId == \"1.0\"", "-af", "AccountingGroup"},
                          submitter_of(pool, "lab.ann")));
  EXPECT_THAT(pool.output({"condor_userprio", "-quotas"}), ContainsRegex("\nlab +2.00 +0.50 no +2.00 +3"));
  const auto submit = [&pool](const std::string& lines) {
    return pool.run({"condor_submit"}, kEndlessJob + lines).err;
  };
  EXPECT_THAT(submit("accounting_group = lab\nqueue"), HasSubstr("MAX_JOBS_PER_GROUP"));
  EXPECT_THAT(submit("queue 2"), HasSubstr("MAX_JOBS_PER_OWNER"));
  EXPECT_EQ(submit("queue"), "");
}

TEST(SharedPool, OnlyJobsThatCouldTakeTheSameMachineAreAheadInLine) {
  const PolicyPool pool({.cpus = 1});
  pool.queue();
  ASSERT_TRUE(pool.has_jobs("2"));
  pool.queue("requirements = false", 3);
  pool.queue("deferral_time = time() + 100000", 3);
  pool.queue("request_memory = 100");
  pool.queue("", 2);
  EXPECT_TRUE(analysis_says(pool, "5.1", "with 2 jobs of yours ahead in line"));
  EXPECT_THAT(pool.output({"condor_q", "-analyze:summary", "4.0"}), Not(HasSubstr("ahead")));
}

}  // namespace
}  // namespace gleaner::test
