#include <functional>

#include "classad/parse.h"
#include "tests/startd/desk.h"

namespace gleaner::startd {
namespace {

constexpr const char* kEvictOnTouch = "PREEMPT = KeyboardIdle < 5\n";

// Seconds from now to each order, looking every second for an hour.
std::string timeline(Desk& desk) {
  std::string text;
  for (int second = 0; second < 3600; ++second) {
    for (const pb::Order order : desk.take_orders()) {
      text += (text.empty() ? "" : " ") + pb::Order_Name(order).substr(6) + "@" + std::to_string(second);
      if (order == pb::ORDER_KILL) return text;
    }
    desk.pass(1s);
  }
  return text;
}

TEST(Retirement, AJobIsGoneWhenItsRetirementEnds) {
  const struct {
    const char *machine, *job, *want;
  } cases[] = {
      {"", "", "VACATE@0 KILL@20"},
      {"MAXJOBRETIREMENTTIME = 100", "", "VACATE@70 KILL@90"},
      {"MAXJOBRETIREMENTTIME = 100", "MaxJobRetirementTime = 50\n", "VACATE@20 KILL@40"},
      {"MAXJOBRETIREMENTTIME = 100", "MaxJobRetirementTime = 500\n", "VACATE@70 KILL@90"},
      {"MAXJOBRETIREMENTTIME = 100 * TARGET.Weight", "Weight = 2\n", "VACATE@170 KILL@190"},
      {"MAXJOBRETIREMENTTIME = 100\nWANT_VACATE = False", "", "KILL@90"},
      {"MAXJOBRETIREMENTTIME = 100", "JobMaxVacateTime = 5\n", "VACATE@85 KILL@90"},
      {"MAXJOBRETIREMENTTIME = 100", "JobMaxVacateTime = 60\n", "VACATE@30 KILL@90"},
      {"", "JobMaxVacateTime = 60\n", "VACATE@0 KILL@20"},
      {"KILL = $(ActivityTimer) >= 3", "", "VACATE@0 KILL@3"},
      {"MAXJOBRETIREMENTTIME = 100\nHere = KeyboardIdle < 5\nuse POLICY : Preempt_If(Here)", "", "VACATE@0 KILL@20"},
  };
  for (const auto& each : cases) {
    Desk desk(std::string(kEvictOnTouch) + "MachineMaxVacateTime = 20\n" + each.machine);
    desk.run(each.job);
    desk.pass(10s);
    desk.touch();
    EXPECT_EQ(timeline(desk), each.want) << each.machine << each.job;
  }
}

TEST(Retirement, AJobThatEndsInTimeKeepsItsResultAndLosesItsClaim) {
  Desk desk(std::string(kEvictOnTouch) + "MAXJOBRETIREMENTTIME = 3600\nWANT_HOLD = True");
  desk.run();
  desk.touch();
  desk.pass(60s);
  EXPECT_EQ(desk.state("slot1_1@ws"), "Claimed/Retiring");
  EXPECT_EQ(desk.ads.at("slot1_1@ws").get_int("RetirementTimeRemaining"), 3540);
  desk.run_ends(pb::RunEnd::EXITED);
  EXPECT_EQ(desk.last_end().kind(), pb::RunEnd::EXITED);
  EXPECT_TRUE(desk.reports.back().closing());
}

TEST(Retirement, TimeFrozenByThePolicyDoesNotCount) {
  Desk desk("use POLICY : Workstation\nMaxSuspendTime = 10\nMAXJOBRETIREMENTTIME = 100\nMachineMaxVacateTime = 20");
  desk.run();
  desk.touch();
  EXPECT_EQ(timeline(desk), "SUSPEND@0 CONTINUE@300 VACATE@380 KILL@400");
}

TEST(Retirement, TimeToVacateThatIsDrawnFromItEndsWhenTheMachineIsWantedBack) {
  const std::pair<std::function<void(Desk&)>, const char*> cases[] = {
      {[](Desk&) {}, "KILL@2900"},
      {[](Desk& desk) { desk.touch(); }, "KILL@20"},
      {[](Desk& desk) { desk.claims.withdraw("sleep", desk.now); }, "KILL@20"},
      {[](Desk& desk) { desk.claims.vacate("", Haste::quick, "go", desk.now); }, "KILL@20"},
      {[](Desk& desk) {
         Preferences paused;
         paused.paused_until = kUntilResumed;
         desk.adopt(paused);
       },
       "KILL@20"},
  };
  for (const auto& [event, want] : cases) {
    Desk desk("use POLICY : Workstation\nMAXJOBRETIREMENTTIME = 3000\nMachineMaxVacateTime = 20");
    desk.run("JobMaxVacateTime = 3000\n");
    desk.order(pb::ORDER_VACATE);
    desk.pass(100s);
    EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
    event(desk);
    EXPECT_EQ(timeline(desk), want);
  }
}

TEST(Policy, WantHoldHoldsOnlyWhatPreemptEvicts) {
  Desk desk(std::string(kEvictOnTouch) + "WANT_HOLD = True\nWANT_HOLD_REASON = \"no\"\nWANT_HOLD_SUBCODE = 7");
  desk.run();
  desk.run();
  desk.pass(10s);
  EXPECT_THAT(desk.take_orders(), IsEmpty());
  desk.claims.vacate("slot1_2@ws", Haste::graceful, "go", desk.now);
  desk.run_ends(pb::RunEnd::EVICTED, 2);
  EXPECT_EQ(desk.last_end().kind(), pb::RunEnd::EVICTED);
  desk.touch();
  desk.run_ends(pb::RunEnd::EVICTED);
  EXPECT_EQ(desk.last_end().kind(), pb::RunEnd::HELD);
  EXPECT_EQ(desk.last_end().reason(), "no");
  EXPECT_EQ(desk.last_end().hold_code(), 21);
  EXPECT_EQ(desk.last_end().hold_subcode(), 7);
}

TEST(Policy, OneExpressionMayReadAnother) {
  Desk desk("SUSPEND = KeyboardIdle < 5\nPREEMPT = SUSPEND && WANT_SUSPEND == False");
  desk.run();
  desk.touch();
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
}

TEST(Policy, DesktopHasHTCondorsThresholds) {
  Desk desk("use POLICY : Desktop");
  desk.slots.set_extra("load", *classad::parse_ad("[LoadAvg = 1.4; CondorLoadAvg = 1.0]"));
  desk.pass(1s);
  EXPECT_EQ(desk.state("slot1@ws"), "Owner/Idle");
  desk.slots.set_extra("load", *classad::parse_ad("[LoadAvg = 1.2; CondorLoadAvg = 1.0]"));
  desk.pass(1s);
  desk.run();
  desk.touch();
  EXPECT_EQ(timeline(desk), "SUSPEND@0 CONTINUE@301");
  for (int minute = 0; minute <= 10; ++minute) {
    desk.touch();
    desk.pass(60s);
  }
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_SUSPEND, pb::ORDER_VACATE));
}

TEST(Policy, AJobLeavesAtOnceWhenMemoryIsShort) {
  Desk desk("use POLICY : Workstation\nMAXJOBRETIREMENTTIME = 100000");
  desk.run();
  desk.slots.set_extra("memory", *classad::parse_ad("[MemoryIsShort = true]"));
  desk.pass(0s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_SUSPEND, pb::ORDER_VACATE));
  EXPECT_EQ(desk.state("slot1@ws"), "Owner/Idle");
}

TEST(Policy, AJobThatWillNotDieIsHandedBackAndKeepsItsSlot) {
  Desk desk(std::string(kEvictOnTouch) + "WANT_VACATE = False\nKILLING_TIMEOUT = 7");
  desk.run();
  desk.touch();
  desk.pass(6s);
  EXPECT_THAT(desk.reports, IsEmpty());
  desk.pass(1s);
  desk.pass(1s);
  ASSERT_EQ(desk.reports.size(), 1);
  EXPECT_THAT(desk.last_end().reason(), HasSubstr("7 seconds after it was killed"));
  EXPECT_EQ(desk.state("slot1_1@ws"), "Preempting/Killing");
  desk.leaves(1);
  EXPECT_EQ(desk.reports.size(), 1);
  EXPECT_EQ(desk.ads.size(), 1);
}

TEST(Policy, PeriodicCheckpointAppliesToStandardJobs) {
  for (const auto& [job, want] : {std::pair{"JobUniverse = 1\n", "CHECKPOINT@1500 CHECKPOINT@3000"},
                                  {"JobUniverse = 1\nCheckpointInterval = 0\n", ""},
                                  {"JobUniverse = 5\n", ""}}) {
    Desk desk("PERIODIC_CHECKPOINT = time() - LastPeriodicCheckpoint >= 1500");
    desk.run(job);
    EXPECT_EQ(timeline(desk), want) << job;
  }
}

TEST(Policy, AJobsAttributesAreShownButCannotReplaceTheMachines) {
  Desk desk("STARTD_JOB_ATTRS = Project, KeyboardIdle\nNUM_SLOTS = 1");
  desk.run("Project = \"x\"\nKeyboardIdle = 7\n");
  EXPECT_EQ(desk.ads.at("slot1@ws").get_string("Project"), "x");
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("KeyboardIdle"), 100'000);
  desk.leaves(1);
  EXPECT_FALSE(desk.ads.at("slot1@ws").contains("Project"));
}

TEST(Displacing, AFavouredJobTakesAStaticSlotAndNeverTheReverse) {
  Desk desk("NUM_SLOTS = 1\nRANK = TARGET.Tier");
  desk.run("Tier = 2\n");
  for (const char* job :
       {"Tier = 1\n", "Tier = 2\n", "Tier = 3\nRequestCpus = 5\n", "Tier = 3\nRequirements = false\n"}) {
    desk.match(job, 1, "slot1@ws", {"slot1@ws"});
    EXPECT_THAT(desk.take_orders(), IsEmpty()) << job;
  }
  desk.match("Tier = 3\n", 1, "slot1@ws", {"slot1@ws"});
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
  EXPECT_EQ(desk.ads.at("slot1@ws").get_real("PreemptingRank"), 3);
  desk.leaves(1);
  EXPECT_THAT(desk.last_end().reason(), HasSubstr("RANK"));
  EXPECT_EQ(desk.offers, 2);
  desk.start("Tier = 3\n", 1000, 2);
  EXPECT_EQ(desk.ads.at("slot1@ws").get_string("PromisedTo"), "shape1@home");
  EXPECT_EQ(desk.ads.at("slot1@ws").get_real("CurrentRank"), 3);
  desk.pass(1s);
  EXPECT_FALSE(desk.ads.at("slot1@ws").contains("PromisedTo"));
}

TEST(Displacing, WhatComesFreeIsKeptForTheJobThatWaits) {
  Desk desk("RANK = TARGET.Tier");
  for (int job = 0; job < 3; ++job) desk.run("Tier = 1\n");
  desk.match("Tier = 2\nRequestCpus = 3\n", 1, "slot1@ws", {"slot1_1@ws", "slot1_2@ws"});
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE, pb::ORDER_VACATE));
  EXPECT_EQ(desk.match(), 0);
  desk.leaves(1);
  desk.pass(1s);
  EXPECT_EQ(desk.match(), 0);
  EXPECT_EQ(desk.ads.at("slot1_2@ws").get_string("PromisedTo"), "shape1@home");
  desk.leaves(2);
  EXPECT_EQ(desk.ads.at("slot1_1@ws").get_int("Cpus"), 3);
  EXPECT_EQ(desk.state("slot1_3@ws"), "Claimed/Busy");
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Memory"), 4096 - 2 * 128);
}

TEST(Displacing, AJobHasItsWholeRetirementAndStaysIfTheOtherGivesUp) {
  Desk desk("RANK = TARGET.Tier\nMAXJOBRETIREMENTTIME = 100");
  desk.run("Tier = 1\nRequestCpus = 3\n");
  const auto challenge = [&desk] { desk.match("Tier = 2\nRequestCpus = 4\n", 1, "slot1@ws", {"slot1_1@ws"}); };
  challenge();
  EXPECT_EQ(desk.state("slot1_1@ws"), "Claimed/Retiring");
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cpus"), 0);
  desk.match("", 0, "slot1_1@ws");
  EXPECT_EQ(desk.state("slot1_1@ws"), "Claimed/Busy");
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cpus"), 1);
  EXPECT_FALSE(desk.ads.at("slot1_1@ws").contains("PreemptingRank"));
  challenge();
  EXPECT_EQ(timeline(desk), "VACATE@100 KILL@700");
}

TEST(Displacing, ARequestThatFitsOnlyNowAndThenLosesNothing) {
  Desk desk("RANK = TARGET.Tier\nMAXJOBRETIREMENTTIME = 100000");
  desk.run("Tier = 1\n");
  for (int attempt = 0; attempt < 100; ++attempt) {
    desk.match("Tier = 2\nRequestCpus = 4 + random(2)\n", 1, "slot1@ws", {"slot1_1@ws"});
    desk.match("", 0, "slot1_1@ws");
  }
  EXPECT_EQ(desk.state("slot1_1@ws"), "Claimed/Busy");
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cpus"), 3);
}

TEST(Displacing, TheGpuThatIsKeptIsOneThatSuits) {
  Desk desk("RANK = TARGET.Tier", {"CUDA0", "CUDA1"});
  desk.slots.set_extra(
      "gpus", *classad::parse_ad("[GPUs_CUDA0 = [GlobalMemoryMb = 8000]; GPUs_CUDA1 = [GlobalMemoryMb = 80000]]"));
  desk.run("Tier = 1\nRequestGPUs = 1\nRequestCpus = 2\n");
  ASSERT_EQ(desk.ads.at("slot1_1@ws").get_string("AssignedGPUs"), "CUDA0");
  desk.match("Tier = 2\nRequestCpus = 3\nRequestGPUs = 1\nRequireGPUs = GlobalMemoryMb > 10000\n", 1, "slot1@ws",
             {"slot1_1@ws"});
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
  EXPECT_EQ(desk.match("RequestGPUs = 1\n"), 0);
  desk.leaves(1);
  EXPECT_EQ(desk.ads.at("slot1_1@ws").get_string("AssignedGPUs"), "CUDA1");
  EXPECT_EQ(desk.ads.at("slot1@ws").get_string("AssignedGPUs"), "CUDA0");
}

TEST(Displacing, NobodyWaitsForAJobThatWillNotDie) {
  for (const bool released : {false, true}) {
    Desk desk("RANK = TARGET.Tier\nWANT_VACATE = False\nKILLING_TIMEOUT = 7");
    desk.run("Tier = 1\n");
    desk.match("Tier = 2\nRequestCpus = 4\n", 1, "slot1@ws", {"slot1_1@ws"});
    if (released) desk.release(1);
    desk.pass(6s);
    EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cpus"), 0);
    desk.pass(1s);
    EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cpus"), 3);
    EXPECT_FALSE(desk.ads.at("slot1_1@ws").contains("PromisedTo"));
  }
}

TEST(Displacing, JobsAreSparedForLongerEachTimeThatTheFavouredOneDoesNotCome) {
  Desk desk("NUM_SLOTS = 1\nRANK = TARGET.Tier");
  const auto displaces = [&desk] {
    desk.match("Tier = 2\n", 1, "slot1@ws", {"slot1@ws"});
    return !desk.take_orders().empty();
  };
  desk.run("Tier = 1\n");
  ASSERT_TRUE(displaces());
  for (const auto& [claim, ban] : {std::pair{1, 60s}, {3, 120s}, {5, 240s}}) {
    desk.leaves(claim);
    if (claim == 1) desk.pass(30s);  // The offer lapses.
    if (claim == 5) desk.start("Requirements = false\n", 1000, claim + 1);
    desk.release(claim + 1);
    desk.run("Tier = 1\n");
    desk.pass(ban - 1s);
    EXPECT_FALSE(displaces());
    desk.pass(1s);
    ASSERT_TRUE(displaces());
  }
  desk.leaves(7);
  desk.start("Tier = 2\n", 1000, 8);
  desk.leaves(8);
  desk.run("Tier = 1\n");
  ASSERT_TRUE(displaces());
  desk.leaves(9);
  desk.release(10);
  desk.run("Tier = 1\n");
  desk.pass(60s);
  EXPECT_TRUE(displaces());
}

TEST(Draining, IsCompleteOnlyWhenTheLastPieceIsBack) {
  Desk desk("");
  desk.run();
  desk.claims.start_drain({.then = Drain::Then::resume}, desk.now);
  desk.run_ends(pb::RunEnd::EVICTED);
  EXPECT_FALSE(desk.claims.drain()->complete);
  desk.release(1);
  EXPECT_TRUE(desk.claims.drain()->complete);
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cpus"), 4);
}

TEST(Draining, HasteDecidesWhenJobsLeave) {
  for (const auto& [haste, want] : {std::pair{Haste::peaceful, ""},
                                    {Haste::graceful, "VACATE@80 KILL@100"},
                                    {Haste::quick, "VACATE@0 KILL@20"},
                                    {Haste::fast, "KILL@0"}}) {
    Desk desk("MAXJOBRETIREMENTTIME = 100\nMachineMaxVacateTime = 20");
    desk.run();
    desk.claims.start_drain({.haste = haste, .reason = "a new disk"}, desk.now);
    EXPECT_EQ(desk.match(), 0);
    EXPECT_EQ(desk.state("slot1@ws"), "Drained/Retiring");
    EXPECT_EQ(timeline(desk), want);
    desk.leaves(1);
    EXPECT_TRUE(desk.reports.back().closing());
    EXPECT_EQ(desk.state("slot1@ws"), "Drained/Idle");
    EXPECT_EQ(desk.ads.at("slot1@ws").get_string("DrainReason"), "a new disk");
  }
}

TEST(Draining, NoJobLeavesBeforeTheLastMustAndACancelKeepsThemAll) {
  Desk desk("MAXJOBRETIREMENTTIME = 100\nMachineMaxVacateTime = 0");
  desk.run("MaxJobRetirementTime = 0\n");
  desk.run();
  desk.claims.start_drain({}, desk.now);
  desk.pass(99s);
  EXPECT_EQ(desk.state("slot1_1@ws"), "Claimed/Retiring");
  desk.claims.end_drain(desk.now);
  desk.pass(99s);
  EXPECT_THAT(desk.take_orders(), IsEmpty());
  EXPECT_EQ(desk.state("slot1_1@ws"), "Claimed/Busy");
  EXPECT_FALSE(desk.ads.at("slot1@ws").contains("Draining"));
  EXPECT_EQ(desk.match(), 1);
}

TEST(Draining, JobsThatFillTheGapsLeaveWithTheLastOther) {
  Desk desk("MAXJOBRETIREMENTTIME = 10000");
  desk.run();
  desk.claims.start_drain({.start = classad::must_parse("TARGET.Short =?= true")}, desk.now);
  EXPECT_EQ(desk.match(), 0);
  desk.run("Short = true\n");
  EXPECT_EQ(desk.state("slot1_2@ws"), "Claimed/Busy");
  desk.leaves(1);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
  EXPECT_FALSE(desk.claims.drain()->complete);
  desk.leaves(2);
  EXPECT_TRUE(desk.claims.drain()->complete);
}

TEST(Draining, AMachineThatIsOffHasNoAdsEvenAfterItSleeps) {
  Desk desk("");
  desk.claims.start_drain({.then = Drain::Then::turn_off}, desk.now);
  desk.claims.withdraw("sleep", desk.now);
  desk.claims.reopen(desk.now);
  desk.pass(100s);
  EXPECT_THAT(desk.ads, IsEmpty());
  desk.claims.end_drain(desk.now);
  EXPECT_EQ(desk.match(), 1);
  EXPECT_EQ(desk.ads.size(), 2);
}

}  // namespace
}  // namespace gleaner::startd
