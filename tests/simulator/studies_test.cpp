// Small versions of the studies in docs/simulation.md.
#include "tests/simulator/studies.h"

#include <algorithm>

namespace gleaner::simulator {
namespace {

void expect_shares(const Books& books, const std::map<std::string, double>& targets) {
  double held = 0;
  for (const auto& [name, account] : books.accounts) held += account.held.hours();
  for (const auto& [name, target] : targets)
    EXPECT_NEAR(books.accounts.at(name).held.hours() / held, target, 0.02) << name;
}

// Every target is a whole number of its user's jobs: in a pool so small, rounding alone would cost more than 2%.
Variations small_shares(const std::string& cpus) {
  return {.definitions = {"machines=2", cpus, "bob_comes=2h", "warm_up=12h"},
          .knobs = {"PRIORITY_HALFLIFE = 7200"},
          .duration = "24h"};
}

TEST(Studies, SharesSettleAtTheGroupsQuotas) {
  expect_shares(books_of_example("shares.sim", small_shares("cpus=10")),
                {{"alice", 0.25}, {"bob", 0.25}, {"carol", 0.3}, {"dave", 0.2}});
}

TEST(Studies, SharesSettleEquallyWithNoGroups) {
  Variations variations = small_shares("cpus=8");
  variations.config_file = "/dev/null";
  expect_shares(books_of_example("shares.sim", variations),
                {{"alice", 0.25}, {"bob", 0.25}, {"carol", 0.25}, {"dave", 0.25}});
}

TEST(Studies, AWholeMachineJobStartsWithinTheLongestSmallJob) {
  const Books books = books_of_example("whole-machine.sim", {.definitions = {"machines=2"}, .duration = "18h"});
  const Account& whole = books.accounts.at("whole");
  EXPECT_EQ(whole.finished, 3);
  EXPECT_LE(std::ranges::max(whole.waits), 2h);
  EXPECT_GT((books.kept.hours() + books.unsaved.hours()) / books.offered.hours(), 0.9);
}

TEST(Studies, StandardJobsKeepTheIdleTimeThatVanillaJobsLose) {
  const auto kept_by = [](const std::string& universe) {
    const Books books = books_of_example("desktops.sim", {.definitions = {"machines=2", universe}, .duration = "2d"});
    return books.kept.hours() / books.offered.hours();
  };
  EXPECT_GE(kept_by("universe=standard"), 0.95);
  EXPECT_LT(kept_by("universe=vanilla"), 0.8);
}

}  // namespace
}  // namespace gleaner::simulator
