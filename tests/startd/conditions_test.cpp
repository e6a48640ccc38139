#include "tests/startd/desk.h"

namespace gleaner::startd {
namespace {

std::pair<double, double> loads_of(const Desk& desk, const std::string& slot) {
  return {desk.ads.at(slot).get_real("LoadAvg").value(), desk.ads.at(slot).get_real("CondorLoadAvg").value()};
}

TEST(Conditions, TheOwnersLoadFallsFirstOnCoresWithNoJob) {
  Desk desk("");
  desk.run();
  desk.conditions.owner_load = 2;
  desk.conditions.job_load = 1;
  desk.pass(1s);
  EXPECT_EQ(loads_of(desk, "slot1@ws"), std::pair(2.0, 0.0));
  EXPECT_EQ(loads_of(desk, "slot1_1@ws"), std::pair(1.0, 1.0));
  desk.conditions.owner_load = 3.75;
  desk.conditions.job_load = 0.25;
  desk.pass(1s);
  EXPECT_EQ(loads_of(desk, "slot1@ws"), std::pair(3.0, 0.0));
  EXPECT_EQ(loads_of(desk, "slot1_1@ws"), std::pair(1.0, 0.25));
  EXPECT_EQ(desk.ads.at("slot1_1@ws").get_real("TotalLoadAvg"), 4);

  classad::ClassAd probe;
  probe.set("LoadAvg", 9.0);
  desk.slots.set_extra("probe", probe);
  desk.pass(1s);
  EXPECT_EQ(loads_of(desk, "slot1_1@ws").first, 9);
}

TEST(Conditions, AProblemIsPublishedAtOnceAndWithdrawn) {
  Desk desk("");
  desk.conditions.problem = "trouble";
  desk.pass(1s);
  EXPECT_EQ(desk.ads.at("slot1@ws").get_string("PresenceProblem"), "trouble");
  desk.conditions.problem.clear();
  desk.pass(1s);
  EXPECT_FALSE(desk.ads.at("slot1@ws").contains("PresenceProblem"));
}

TEST(Conditions, TheStartdMaySleepUntilTheClockWouldChangeThePolicysMind) {
  for (const char* policy : {"START = KeyboardIdle >= 100 && TARGET.Team == 1", "IS_OWNER = ConsoleIdle < 100",
                             "IS_OWNER = time() - DaemonStartTime < 100"}) {
    Desk desk(policy);
    desk.touch();
    EXPECT_TRUE(desk.slots.steady_for(99)) << policy;
    EXPECT_FALSE(desk.slots.steady_for(100)) << policy;
  }
}

}  // namespace
}  // namespace gleaner::startd
