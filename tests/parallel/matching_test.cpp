// A parallel job gets a slot for every node, or none.
#include <fmt/core.h>

#include "classad/parse.h"
#include "negotiator/matchmaker.h"
#include "tests/support/testing.h"

namespace gleaner::negotiator {
namespace {

class GangMatching : public testing::Test {
 protected:
  static AdChange whole(const std::string& attributes) {
    return {true, *classad::parse_ad(fmt::format("[Requirements = true; {}]", attributes))};
  }
  void slot(const std::string& name, int cpus) {
    maker_.change_slot(name, whole(fmt::format(R"(State = "Unclaimed"; PartitionableSlot = true; Cpus = {})", cpus)));
  }
  void gang(const std::string& name, int nodes, int wanted) {
    maker_.change_demand(name, whole(fmt::format(R"(User = "{}"; JobUniverse = 11; MinHosts = {}; IdleJobs = {})", name,
                                                 nodes, wanted)));
  }

  // How many slots each demand was given.
  using Given = std::map<std::string, std::int64_t>;
  Given given() {
    matches_ = maker_.negotiate({}).matches;
    Given counts;
    for (const Match& match : matches_) counts[match.demand] += match.count;
    return counts;
  }

  Matchmaker maker_;
  std::vector<Match> matches_;
};

TEST_F(GangMatching, WaitsUntilTheLastSlotComes) {
  gang("ada", 3, 3);
  slot("slot1@a", 2);
  EXPECT_EQ(given(), Given());
  slot("slot1@b", 1);
  EXPECT_EQ(given(), (Given{{"ada", 3}}));
}

TEST_F(GangMatching, OfTwoThatEachNeedMostOfThePoolOneGetsAll) {
  gang("ada", 3, 3);
  gang("bob", 3, 3);
  slot("slot1@a", 2);
  slot("slot1@b", 2);
  EXPECT_EQ(given(), (Given{{"ada", 3}}));
}

TEST_F(GangMatching, StartsWholeJobsOnly) {
  gang("ada", 3, 9);
  slot("slot1@a", 8);
  EXPECT_EQ(given(), (Given{{"ada", 6}}));
}

TEST_F(GangMatching, OneThatCanNeverFitKeepsNothingFromOthers) {
  gang("ada", 5, 5);
  maker_.change_demand("bob", whole(R"(User = "bob"; IdleJobs = 9)"));
  slot("slot1@a", 4);
  EXPECT_EQ(given(), (Given{{"bob", 4}}));
}

TEST_F(GangMatching, GivesNothingToTheNextJobWhenAnAdOvertakesItsAnswer) {
  gang("ada", 3, 6);
  slot("slot1@a", 5);
  ASSERT_EQ(given(), (Given{{"ada", 3}}));
  gang("ada", 3, 5);
  EXPECT_EQ(given(), Given());
}

TEST_F(GangMatching, ReplacesASlotThatDeclined) {
  gang("ada", 4, 4);
  for (const char* name : {"slot1@a", "slot1@b", "slot1@c"}) slot(name, 2);
  ASSERT_EQ(given(), (Given{{"ada", 4}}));
  maker_.startd_answered(matches_[1].id, matches_[1].slot, 0, {});
  maker_.startd_answered(matches_[0].id, matches_[0].slot, 2, {});
  gang("ada", 4, 2);
  for (int claim = 0; claim < 2; ++claim) maker_.schedd_answered(matches_[0].id, "ada", true, {});
  maker_.change_slot("slot1@a", whole("Cpus = 0"));
  EXPECT_EQ(given(), (Given{{"ada", 2}}));
  EXPECT_EQ(matches_.at(0).slot, "slot1@c");
}

}  // namespace
}  // namespace gleaner::negotiator
