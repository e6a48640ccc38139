#include "base/text.h"
#include "classad/codec.h"
#include "startd/cron.h"
#include "tests/startd/desk.h"

namespace gleaner::startd {
namespace {

using test::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Startd, APartitionableSlotIsCarvedAndNeverOvercommitted) {
  Desk desk("MACHINE_RESOURCE_Cards = a, b, c");
  EXPECT_EQ(desk.match("RequestMemory = 1500\nRequestCards = 1\n", 4), 2);
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Memory"), 4096 - 2 * 1536);
  EXPECT_EQ(desk.ads.at("slot1_2@ws").get_string("AssignedCards"), "b");
  EXPECT_EQ(desk.match("RequestCards = 2\n"), 0);
  EXPECT_EQ(desk.match("RequestCpus = 3\n"), 0);
  desk.pass(std::chrono::duration_cast<std::chrono::seconds>(kOfferLife));
  EXPECT_EQ(desk.ads.size(), 1);
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("Cards"), 3);
}

TEST(Startd, MatchesAreDeclinedWhileTheirSubmitHostIsOutOfReach) {
  Desk desk("");
  desk.claims.link_lost("home");
  EXPECT_EQ(desk.match(), 1);
  desk.pass(std::chrono::duration_cast<std::chrono::seconds>(kOfferLife));
  EXPECT_EQ(desk.match(), 0);
  desk.claims.link_opened("home", desk.now);
  EXPECT_EQ(desk.match(), 1);
}

TEST(Startd, AJobGetsTheLeastThatItsRequirementsAccept) {
  Desk desk("");
  EXPECT_EQ(desk.match("RequestMemory = 100\nRequirements = TARGET.Memory > 3000\n", 2), 1);
  EXPECT_EQ(desk.ads.at("slot1_1@ws").get_int("Memory"), 3001);
  EXPECT_EQ(desk.ads.at("slot1_1@ws").get_int("Cpus"), 1);
}

TEST(Startd, TheDefaultPolicyFreezesAtATouchAndEvictsIfTheOwnerStays) {
  Desk desk("use POLICY : Workstation");
  desk.match();
  desk.start();
  desk.pass(10s);
  desk.touch();
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_SUSPEND));
  EXPECT_EQ(desk.state("slot1_1@ws"), "Claimed/Suspended");
  EXPECT_EQ(desk.state("slot1@ws"), "Owner/Idle");
  EXPECT_EQ(desk.match(), 0);
  desk.pass(300s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_CONTINUE));

  for (int minute = 0; minute <= 10; ++minute) {
    desk.touch();
    desk.pass(60s);
  }
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_SUSPEND, pb::ORDER_VACATE));
  desk.pass(600s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_KILL));
  desk.run_ends(pb::RunEnd::EVICTED);
  EXPECT_TRUE(desk.reports.back().closing());
  EXPECT_THAT(desk.reports.back().report().end().reason(), HasSubstr("owner came back"));
}

TEST(Startd, AJobSuspendedByItsUserIsNeitherEvictedNorThawedByThePolicy) {
  Desk desk("use POLICY : Workstation");
  desk.match();
  desk.start();
  desk.order(pb::ORDER_SUSPEND);
  desk.pass(1000s);
  desk.touch();
  desk.pass(300s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_SUSPEND));
  desk.touch();
  desk.order(pb::ORDER_CONTINUE);
  EXPECT_THAT(desk.take_orders(), IsEmpty());
}

TEST(Startd, AWithdrawnMachineEvictsItsJobsAndTakesNoMoreUntilItReopens) {
  Desk desk("");
  desk.match();
  desk.start();
  desk.claims.withdraw("The workstation is going to sleep", desk.now);
  EXPECT_EQ(desk.match(), 0);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_VACATE));
  desk.run_ends(pb::RunEnd::EVICTED);
  EXPECT_EQ(desk.reports.back().report().end().reason(), "The workstation is going to sleep");
  desk.claims.reopen(desk.now);
  EXPECT_EQ(desk.match(), 1);
  desk.claims.shut_down(desk.now);
  desk.claims.reopen(desk.now);
  EXPECT_EQ(desk.match(), 0);
}

TEST(Startd, WantHoldTurnsAnEvictionIntoAHold) {
  Desk desk("use POLICY : Hold_If_Runtime_Exceeds(100)");
  desk.match();
  desk.start();
  desk.pass(101s);
  desk.run_ends(pb::RunEnd::EVICTED);
  EXPECT_EQ(desk.reports.back().report().end().hold_subcode(), 103);
}

TEST(Startd, AJobThatStartDoesNotAcceptIsRefused) {
  Desk desk("START = TARGET.Team =!= 2");
  desk.match();
  desk.start("Team = 2\n");
  EXPECT_EQ(desk.started, 0);
  EXPECT_EQ(desk.reports.at(0).report().end().kind(), pb::RunEnd::REFUSED);
}

TEST(Startd, ALeaseIsCountedFromWhenTheEchoedRenewalWasSent) {
  Desk desk("");
  desk.match();
  desk.start("", 100);
  desk.start("", 100);
  EXPECT_EQ(desk.started, 1);
  desk.pass(30s);
  pb::ToWorkstation echo;
  echo.set_renewed(desk.renewal.stamp());
  desk.pass(60s);
  desk.hear(echo);
  desk.pass(39s);
  EXPECT_THAT(desk.take_orders(), IsEmpty());
  desk.pass(1s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_KILL));
  EXPECT_EQ(desk.ads.size(), 2) << "the slot is free only once the job is dead";
  desk.run_ends(pb::RunEnd::EVICTED);
  EXPECT_EQ(desk.ads.size(), 1);
  EXPECT_THAT(desk.reports, IsEmpty());
}

TEST(Startd, AStartThatComesAfterItsLeaseStartsNothing) {
  Desk desk("");
  desk.match();
  desk.pass(10s);
  desk.start("", 10);
  EXPECT_EQ(desk.started, 0);
  EXPECT_TRUE(desk.claims.empty());
}

TEST(Startd, AStandardJobIsCheckpointedForUnderAFiftiethOfItsTime) {
  Desk desk("");
  desk.match();
  desk.start("JobUniverse = 1\n");
  desk.pass(900s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_CHECKPOINT));
  desk.pass(100s);
  pb::Report report;
  report.mutable_checkpointed();
  desk.claims.report(kClaim, kRun, report, desk.now);
  desk.pass(4999s);
  EXPECT_THAT(desk.take_orders(), IsEmpty());
  desk.pass(1s);
  EXPECT_THAT(desk.take_orders(), ElementsAre(pb::ORDER_CHECKPOINT));
}

TEST(Startd, IdleTimeIsPublishedWhenStartCaresAndNotAtEveryTick) {
  Desk desk("START = KeyboardIdle > 20 && TARGET.Team == 1");
  desk.touch();
  const int before = desk.published;
  for (int second = 0; second < 20; ++second) desk.pass(1s);
  EXPECT_EQ(desk.published, before);
  desk.pass(1s);
  EXPECT_EQ(desk.ads.at("slot1@ws").get_int("KeyboardIdle"), 21);
}

TEST(Layout, SlotTypes) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "4/4096p"},
      {"NUM_SLOTS = 2", "2/2048 2/2048"},
      {"use FEATURE : StaticSlots", "1/1024 1/1024 1/1024 1/1024"},
      {"NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = cpus=1, ram=1/8\nuse FEATURE : PartitionableSlot(2, auto)",
       "1/512 3/3584p"},
      {"NUM_SLOTS = 5", "a slot would have no core"},
      {"NUM_SLOTS_TYPE_1 = 3\nSLOT_TYPE_1 = 50%", "the slots need more Cpus than the 4 there are"},
      {"NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = tapes = 1", "no resource \"tapes\""},
  };
  for (const auto& [text, want] : cases) {
    const auto layout = read_layout(configured(text), 1000);
    std::vector<std::string> slots;
    for (const SlotLayout& slot : layout ? layout->slots : std::vector<SlotLayout>()) {
      const auto& kinds = slot.resources.kinds();
      slots.push_back(std::to_string(kinds[0].amount) + "/" + std::to_string(kinds[1].amount) +
                      (slot.partitionable ? "p" : ""));
    }
    EXPECT_THAT(layout ? join(slots, " ") : layout.error().cause, testing::EndsWith(want)) << text;
  }
}

TEST(Cron, AProgramHasItsFolderAndEnvironmentAndIsKilledWhenLate) {
  const std::vector<Cron::Program> programs = must(Cron::read(configured(R"(
      use FEATURE : StartdCronPeriodic(P, 1s, /bin/sh, "-c 'echo Said = \""$WHAT in $PWD\""; exec sleep 1000'")
      STARTD_CRON_P_ENV = WHAT=here
      STARTD_CRON_P_CWD = /usr
      STARTD_CRON_P_KILL = True)")));
  wire::Loop loop;
  std::string said;
  const Cron cron(loop, programs.at(0), [&](const std::string&, const classad::ClassAd& ad) {
    said = ad.get_string("Said").value_or("");
    loop.stop();
  });
  loop.run();
  EXPECT_EQ(said, "here in /usr");
}

TEST(Cron, AProgramsGoodLinesJoinTheAdWithTheirPrefix) {
  wire::Loop loop;
  std::vector<std::string> delivered;
  const Cron cron(loop, {"P", "My", {"printf", "A = 1\\r\\nnonsense\\n-\\nB = \"x\""}, Cron::Program::Mode::one_shot},
                  [&](const std::string&, const classad::ClassAd& ad) {
                    delivered.push_back(classad::encode(ad));
                    if (delivered.size() == 2) loop.stop();
                  });
  loop.run();
  EXPECT_THAT(delivered, ElementsAre("MyA = 1\n", "MyB = \"x\"\n"));
}

}  // namespace
}  // namespace gleaner::startd
