#include <fmt/core.h>

#include "tests/negotiator/lab.h"
#include "tests/support/testing.h"

namespace gleaner::negotiator {
namespace {

constexpr std::string_view kAlwaysPreempt = "PREEMPTION_REQUIREMENTS = True\nHOLD_ROOM = False\n";
constexpr std::string_view kBobs = R"(User = "bob@lab")";

TEST(Preemption, StopsAtTheFairShareAndOnlyIfThePolicyAllows) {
  const std::pair<std::string_view, int> cases[] = {
      {"", 0},
      {"PREEMPTION_REQUIREMENTS = True", 4},
      {"PREEMPTION_REQUIREMENTS = True\nNEGOTIATOR_CONSIDER_PREEMPTION = False", 0},
      {"PREEMPTION_REQUIREMENTS = RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2", 0},
      {"PREEMPTION_REQUIREMENTS = RemoteUserPrio >= SubmitterUserPrio && SubmitterUserResourcesInUse < 1", 1},
      {"PREEMPTION_REQUIREMENTS = MY.RemoteUserResourcesInUse > 6", 2},
      {"PREEMPTION_REQUIREMENTS = TARGET.Urgent", 0},
  };
  for (const auto& [config, want] : cases) {
    Lab lab(config);
    lab.machine("a", 8);
    lab.submit("ada", 20, Lab::kForEver);
    lab.submit("bob", 20, Lab::kForEver, kBobs);
    lab.pass(10s);
    EXPECT_EQ(lab.evictions("ada"), want) << config;
    EXPECT_EQ(lab.evictions("bob"), 0) << config;
  }
}

TEST(Preemption, CountsThoseThatLeaveOtherMachinesInTheSamePass) {
  Lab lab(kAlwaysPreempt);
  for (const char* host : {"a", "b", "c", "d", "e", "f"}) lab.machine(host, 1);
  lab.submit("ada", 20, Lab::kForEver);
  lab.submit("bob", 20, Lab::kForEver, kBobs);
  lab.pass(10s);
  EXPECT_EQ(lab.evictions("ada"), 3);
}

TEST(Preemption, TakesThoseThatLoseLeastUnlessTheRankSaysOtherwise) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"", "a: old | b: bob | c: bob | d: older"},
      {"PREEMPTION_RANK = -JobStart", "a: bob | b: standard | c: young | d: bob"}};
  for (const auto& [rank, want] : cases) {
    Lab lab(fmt::format("{}{}", kAlwaysPreempt, rank));
    for (const auto& [host, job] : {std::pair{"d", "older"}, {"a", "old"}, {"b", "standard"}, {"c", "young"}}) {
      lab.machine(host, 1);
      lab.submit(job, 1, Lab::kForEver, job == std::string_view("standard") ? "JobUniverse = 1" : "");
      lab.pass(1min);
    }
    lab.submit("bob", 2, Lab::kForEver, kBobs);
    lab.pass(10s);
    EXPECT_EQ(lab.running(), want);
  }
}

TEST(Preemption, JoinsPiecesAndSparesWhatTheMachinePrefers) {
  Lab lab(kAlwaysPreempt);
  lab.machine("a", 8, "Rank = TARGET.Tier");
  lab.submit("liked", 5, Lab::kForEver, "Tier = 1");
  lab.submit("plain", 3, Lab::kForEver);
  lab.submit("four", 1, Lab::kForEver, R"(User = "bob@lab"; RequestCpus = 4)");
  lab.submit("three", 1, Lab::kForEver, R"(User = "bob@lab"; RequestCpus = 3)");
  lab.pass(10s);
  EXPECT_EQ(lab.running(), "a: liked liked liked liked liked three");
}

TEST(Preemption, WaitsForARuleThatReadsTheClock) {
  Lab lab("PREEMPTION_REQUIREMENTS = time() - (JobStart - 7200) > 600");
  lab.machine("a", 2);
  lab.submit("ada", 2, Lab::kForEver);
  lab.submit("bob", 1, Lab::kForEver, kBobs);
  lab.pass(10min);
  EXPECT_EQ(lab.starts("bob"), 0);
  EXPECT_THAT(lab.reasons("bob"), testing::HasSubstr("ada@lab, who has more than a fair share: PREEMPTION_REQ"));
  lab.pass(kLongestPreemptionGap);
  EXPECT_EQ(lab.starts("bob"), 1);
}

TEST(Preemption, UsersDoNotGoOnTakingTurnsAtOneMachine) {
  for (const auto& [cores, users] : {std::pair{1, 2}, {1, 3}, {8, 2}}) {
    Lab lab(fmt::format("{}PRIORITY_HALFLIFE = 400", kAlwaysPreempt));
    lab.machine("a", cores);
    for (int user = 0; user < users; ++user) {
      lab.submit(fmt::format("job{}", user), 1, 1h, fmt::format(R"(User = "u{}@lab"; RequestCpus = {})", user, cores));
    }
    for (int step = 0; step < 20 && lab.running() != "a:"; ++step) lab.pass(15min);
    EXPECT_EQ(lab.running(), "a:") << users << " users of " << cores;
    EXPECT_GE(lab.evictions("job0"), 1);
    EXPECT_LE(lab.evictions("job0"), cores == 1 ? 1 : 4);
  }
}

TEST(Preemption, OneWhoWasDisplacedStillDisplacesThoseWhoStandFarWorse) {
  Lab lab(kAlwaysPreempt);
  lab.machine("a", 1);
  lab.submit("ada", 1, Lab::kForEver);
  lab.submit("bob", 1, Lab::kForEver, kBobs);
  lab.pass(1h);
  EXPECT_EQ(lab.running(), "a: bob");
  EXPECT_THAT(lab.reasons("ada"), testing::HasSubstr("yours were displaced lately"));
  lab.submit("nice", 1, Lab::kForEver, R"(AccountingGroup = "nice-user.eve"; Requirements = TARGET.Machine == "b")");
  lab.remove("ada");
  lab.machine("b", 1);
  lab.submit("again", 1, Lab::kForEver);
  lab.pass(10s);
  EXPECT_EQ(lab.running(), "a: bob | b: again");
}

TEST(Preemption, MakesWhatItsRulesReadOfAJobSignificant) {
  Lab lab("PREEMPTION_REQUIREMENTS = TARGET.Urgent\nPREEMPTION_RANK = TARGET.Liking");
  EXPECT_THAT(lab.matchmaker().significant_attributes(), testing::IsSupersetOf({"Urgent", "Liking"}));
}

TEST(Preemption, ByRankTakesAStandardJobBeforeANewerVanillaOne) {
  Lab lab;
  lab.machine("a", 2, "Rank = TARGET.Tier");
  lab.submit("standard", 1, Lab::kForEver, "JobUniverse = 1");
  lab.pass(1min);
  lab.submit("vanilla", 1, Lab::kForEver);
  lab.submit("liked", 1, Lab::kForEver, "Tier = 1");
  EXPECT_EQ(lab.running(), "a: liked vanilla");
}

}  // namespace
}  // namespace gleaner::negotiator
