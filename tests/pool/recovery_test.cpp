// Vanilla jobs on a real pool whose daemons are killed, and whose owners come back.
#include <fmt/core.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "tests/pool/harness/pool.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using ::testing::HasSubstr;

// A job that notes each of its starts, runs until the file `go` appears, and then writes a result to be transferred.
void submit_gated(const Pool& pool, const std::string& more = "") {
  pool.script("gated.sh", fmt::format("echo start >> '{0}/starts'\nuntil [ -e '{0}/go' ]; do sleep 0.05; done\n"
                                      "echo done > result\n",
                                      pool.folder()));
  pool.submit("executable = gated.sh\nshould_transfer_files = YES\nlog = log\n" + more + "\nqueue");
}

class Crashing : public ::testing::TestWithParam<const char*> {};

TEST_P(Crashing, ARunningJobOutlivesIt) {
  const Pool pool;
  submit_gated(pool);
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  pool.crash(GetParam());
  pool.write("go", "");
  ASSERT_TRUE(pool.finishes("log"));
  EXPECT_EQ(pool.read("starts"), "start\n");
  EXPECT_EQ(pool.read("result"), "done\n");
  EXPECT_EQ(pool.event_codes("log", "1.0"),
            GetParam() == std::string("schedd") ? "000 001 022 023 005" : "000 001 005");

  EXPECT_EQ(pool.submit("executable = /bin/true\nlog = next.log\nqueue"), 2);
  EXPECT_TRUE(pool.finishes("next.log"));
}

INSTANTIATE_TEST_SUITE_P(Daemon, Crashing, ::testing::Values("schedd", "shadow", "collector", "negotiator"),
                         [](const auto& each) { return each.param; });

TEST(Recovery, AJobOnACrashedWorkstationRunsAgainWithoutWaitingForItsLease) {
  const Pool pool;
  submit_gated(pool, "job_lease_duration = 100000");
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  ASSERT_TRUE(pool.holds("starts", "start\n"));
  pool.crash("ws1");
  ASSERT_TRUE(pool.holds("starts", "start\nstart\n"));
  pool.write("go", "");
  ASSERT_TRUE(pool.finishes("log"));
  EXPECT_EQ(pool.event_codes("log", "1.0"), "000 001 022 024 001 005");
}

TEST(Recovery, ASweepFinishesExactlyOnceWhileDaemonsDie) {
  constexpr int kJobs = 40;
  const Pool pool({.workstations = 2, .cpus = 2});
  pool.script("square.sh", "sleep 0.1; echo $(($1 * $1)) > square.$1");
  pool.submit(fmt::format(
      "executable = square.sh\narguments = $(Process)\nshould_transfer_files = YES\nlog = log\nqueue {}", kJobs));
  int finished = 0;
  for (const char* victim : {"schedd", "shadow", "ws1", "collector", "schedd", "ws2"}) {
    ASSERT_TRUE(pool.logs("log", EventCode::terminated, finished += 4));
    pool.crash(victim);
  }
  ASSERT_TRUE(pool.finishes("log"));
  for (int proc = 0; proc < kJobs; ++proc) {
    EXPECT_EQ(pool.read(fmt::format("square.{}", proc)), fmt::format("{}\n", proc * proc));
    const Words codes = split(pool.event_codes("log", fmt::format("1.{}", proc)));
    EXPECT_EQ(std::ranges::count(codes, "000"), 1) << proc;
    EXPECT_EQ(std::ranges::count(codes, "005"), 1) << proc;
  }
  EXPECT_EQ(split(pool.output({"condor_history", "-af", "ProcId"})).size(), kJobs);
  for (const std::string& name : must(list_dir(pool.folder()))) EXPECT_FALSE(name.starts_with('.')) << name;
}

TEST(Owner, AVanillaJobFreezesAtATouchAndRunsElsewhereIfTheOwnerStays) {
  const Pool pool({.workstations = 2, .config = "MaxSuspendTime = 1"});
  submit_gated(pool, "rank = Machine == \"ws2\"");
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  EXPECT_EQ(pool.attribute("1.0", "RemoteHost"), "slot1_1@ws2");
  pool.touch("ws2");
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 2));
  EXPECT_EQ(pool.attribute("1.0", "RemoteHost"), "slot1_1@ws1");
  EXPECT_TRUE(pool.prints({"condor_status", "slot1@ws2", "-af", "State"}, "Owner"));
  pool.write("go", "");
  ASSERT_TRUE(pool.finishes("log"));
  EXPECT_THAT(pool.event_codes("log", "1.0"), ::testing::ContainsRegex("^000 001 010 (011 )?004 001 005$"));
  EXPECT_THAT(pool.read("log"), HasSubstr("owner came back"));
}

TEST(Owner, ANewPolicyTakesEffectOnReconfiguration) {
  const Pool pool({.config = "START = TARGET.Team =?= 2"});
  pool.submit("executable = /bin/true\n+Team = 1\nlog = one.log\nqueue\n+Team = 2\nlog = two.log\nqueue");
  ASSERT_TRUE(pool.finishes("two.log"));
  EXPECT_EQ(pool.attribute("1.0", "JobStatus"), "1");
  ASSERT_TRUE(pool.reconfigure("START = TARGET.Team =?= 1").exit.success());
  EXPECT_TRUE(pool.finishes("one.log"));
}

TEST(Users, OnlyItsOwnerOrAnAdminMayChangeAJob) {
  SKIP_UNLESS(geteuid() == 0, "acting as a second user needs root");
  const Pool pool;
  pool.submit("executable = /bin/true\nhold = true\nqueue");
  for (const Words& words : {Words{"condor_rm", "1.0"}, {"condor_release", "1.0"}, {"condor_qedit", "1.0", "X", "1"}}) {
    Command command = pool.command(words);
    command.account = must(find_account("daemon"));
    command.dir = "/";
    const Captured refused = must(capture(command, 60s));
    EXPECT_EQ(refused.exit, (Exit{false, 1})) << words[0];
    EXPECT_THAT(refused.err, ::testing::ContainsRegex("Permission denied|only a job.s owner")) << words[0];
  }
  EXPECT_EQ(pool.attribute("1.0", "JobStatus"), "5");
}

}  // namespace
}  // namespace gleaner::test
