#include "tests/policy/policy_pool.h"

namespace gleaner::test {
namespace {

constexpr const char* kLongRetirement = "MAXJOBRETIREMENTTIME = 10000";

TEST(Drain, WaitsForRetirementUnlessItIsQuick) {
  const PolicyPool pool({.workstations = 2, .config = kLongRetirement});
  pool.queue("rank = Machine == \"ws1\"");
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  EXPECT_EQ(pool.output({"condor_drain", "-reason", "new disk", "slot1@WS1"}), "Sent request to drain the startd ws1");
  EXPECT_EQ(pool.output({"condor_status", "slot1@ws1", "-af", "State", "Activity", "DrainReason", "DrainingRequestId"}),
            "Drained Retiring new disk 1");
  EXPECT_THAT(pool.refusal({"condor_drain", "ws1"}), HasSubstr("Draining already in progress"));
  EXPECT_THAT(pool.refusal({"condor_drain", "-cancel", "-request-id", "7", "ws1"}), HasSubstr("No matching"));
  EXPECT_THAT(pool.refusal({"condor_drain", "-check", "Cpus > 99", "ws2"}), HasSubstr("false on slot1@ws2"));
  EXPECT_THAT(pool.refusal({"condor_drain", "ws3"}), HasSubstr("unknown host ws3"));
  EXPECT_EQ(pool.run({"condor_drain"}).exit.code, 2);
  pool.output({"condor_drain", "-cancel", "ws1"});
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle, slot1@ws2 Unclaimed Idle, slot1_1@ws1 Claimed Busy"));

  pool.output({"condor_drain", "-quick", "ws1"});
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Drained Idle, slot1@ws2 Unclaimed Idle, slot1_1@ws2 Claimed Busy"));
  EXPECT_THAT(pool.read("log"), HasSubstr("being drained: by command"));
}

TEST(Drain, CanResumeReconfigureOrRestartOnCompletion) {
  PolicyPool pool({.config = kLongRetirement});
  pool.queue();
  int starts = 0;
  for (const std::string then : {"resume", "reconfig", "restart"}) {
    ASSERT_TRUE(pool.logs("log", EventCode::execute, ++starts));
    pool.output({"condor_drain", "-fast", "-" + then + "-on-completion", "ws1"});
  }
  ASSERT_TRUE(pool.logs("log", EventCode::execute, ++starts));
  EXPECT_EQ(pool.event_codes("log", "1.0"), "000 001 004 001 004 001 004 001");
  EXPECT_THAT(pool.daemon_log("master"), HasSubstr("ws1 exited with status 0"));
  pool.expect_failures();
}

TEST(Vacate, EvictsOneSlotsJobOrAMachines) {
  const PolicyPool pool({.cpus = 2});
  pool.queue("", 2);
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 2));
  const std::string slot = pool.attribute("1.1", "RemoteHost");
  EXPECT_EQ(pool.output({"condor_vacate", slot}), "Sent \"Vacate-Claim\" command to startd " + slot);
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 3));
  EXPECT_EQ(pool.event_codes("log", "1.0"), "000 001");
  EXPECT_EQ(pool.output({"condor_vacate", "-fast"}), "Sent \"Vacate-All-Claims-Fast\" command to local startd");
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 5));
  EXPECT_THAT(pool.refusal({"condor_vacate", "slot9@ws1"}), HasSubstr("there is no slot slot9@ws1"));
}

TEST(Vacate, AConstraintSparesThePiecesThatItExcludes) {
  const PolicyPool pool({.cpus = 2});
  pool.queue("", 2);
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 2));
  const std::string slot = pool.attribute("1.1", "RemoteHost");
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle, slot1_1@ws1 Claimed Busy, slot1_2@ws1 Claimed Busy"));
  EXPECT_EQ(pool.output({"condor_vacate", "-constraint", "PartitionableSlot"}), "");
  EXPECT_EQ(pool.output({"condor_vacate", "-constraint", "JobId =!= \"1.0\""}),
            "Sent \"Vacate-Claim\" command to startd " + slot);
  ASSERT_TRUE(pool.logs("log", EventCode::execute, 3));
  EXPECT_EQ(pool.event_codes("log", "1.0"), "000 001");
}

TEST(Off, AConstraintOnSlotsIsNotTriedOnMasters) {
  const PolicyPool pool({.workstations = 2, .config = "STARTD_ATTRS = Precious\nWS1.Precious = True"});
  EXPECT_THAT(pool.output({"condor_off", "-constraint", "isUndefined(Precious)"}), ::testing::Not(HasSubstr("ws1")));
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle"));
  EXPECT_THAT(pool.refusal({"condor_on", "-constraint", "isUndefined(Cpus)"}), HasSubstr("no workstation fits"));
  pool.output({"condor_on", "-constraint", "Machine == \"ws2\""});
  EXPECT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle, slot1@ws2 Unclaimed Idle"));
}

TEST(Off, LastsUntilOnEvenThroughCrashes) {
  const PolicyPool pool({.workstations = 2});
  pool.queue("requirements = Machine == \"ws2\"");
  ASSERT_TRUE(pool.logs("log", EventCode::execute));
  pool.output({"condor_off", "-peaceful", "ws2"});
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle, slot1@ws2 Drained Retiring, slot1_1@ws2 Claimed Retiring"));
  EXPECT_EQ(pool.output({"condor_off", "-startd", "-constraint", "Machine == \"ws2\""}),
            "Sent \"Kill-Daemon\" command for \"startd\" to master ws2");
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle"));
  pool.crash("ws2");
  pool.crash("collector");
  ASSERT_TRUE(pool.prints({"condor_status", "-master", "-af", "Name"}, "ws1\nws2"));
  ASSERT_TRUE(pool.has_slots("slot1@ws1 Unclaimed Idle"));
  EXPECT_THAT(pool.output({"gleaner", "owner", "ws2"}), HasSubstr("An administrator has turned it off"));
  EXPECT_THAT(pool.refusal({"condor_off", "-schedd"}), HasSubstr("only a workstation's startd"));
  pool.output({"condor_on", "-all"});
  EXPECT_TRUE(pool.logs("log", EventCode::execute, 2));
}

TEST(Strangers, MayLookButNotCommand) {
  SKIP_UNLESS(::geteuid() == 0, "only root can be another user");
  const PolicyPool pool;
  for (const Words& words : {Words{"condor_drain", "ws1"},
                             {"condor_vacate", "-all"},
                             {"condor_off"},
                             {"condor_on"},
                             {"gleaner", "owner", "pause"},
                             {"gleaner", "owner", "set", "--idle", "0"}}) {
    const Captured said = pool.run_as("daemon", words);
    EXPECT_EQ(said.exit.code, 1);
    EXPECT_THAT(said.err, HasSubstr("administrator"));
  }
  EXPECT_THAT(pool.run_as("daemon", {"gleaner", "owner", "status"}).out, HasSubstr("allows jobs now"));
  pool.reconfigure("MACHINE_OWNERS = daemon");
  EXPECT_TRUE(eventually([&] { return pool.run_as("daemon", {"gleaner", "owner", "pause"}).exit.success(); }));
  EXPECT_TRUE(pool.has_slots("slot1@ws1 Owner Idle"));
}

}  // namespace
}  // namespace gleaner::test
