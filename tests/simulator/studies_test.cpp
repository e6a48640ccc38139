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

TEST(Studies, ALargeJobThatNeedsOneOfABusyLimitDoesNotStarve) {
  const Books books = books_of(
      "duration = 12h\n[machines node]\ncount = 2\ncpus = 4\n"
      "[jobs licensed]\nruntime = 1h to 2h\nbacklog = 5\nconcurrency_limits = solver\n"
      "[jobs other]\nruntime = 1h to 2h\nbacklog = 5\n"
      "[jobs whole]\nruntime = 1h\nrequest_cpus = 4\nfrom = 3h\nconcurrency_limits = solver\n",
      {.knobs = {"SOLVER_LIMIT = 2"}});
  EXPECT_EQ(books.accounts.at("whole").finished, 1);
}

TEST(Studies, AFullQuotaDoesNotShieldAGroupMateFromPreemption) {
  for (const char* rule : {"PREEMPTION_REQUIREMENTS = True", R"(RANK = Owner == "late")"}) {
    const Books books = books_of(
        "duration = 4h\n[machines node]\n"
        "[jobs early]\naccounting_group = physics\nruntime = 48h\ncount = 4\n"
        "[jobs late]\naccounting_group = physics\nruntime = 1h\ncount = 2\nfrom = 2h\n",
        {.knobs = {"GROUP_NAMES = physics", "GROUP_QUOTA_physics = 4", rule}});
    EXPECT_EQ(books.accounts.at("late").finished, 2) << rule;
  }
}

TEST(Studies, ABacklogOutlastsAPolicyThatRemovesWaitingJobs) {
  const Books books = books_of(
      "duration = 310m\n[machines node]\ncpus = 1\n"
      "[jobs ada]\nruntime = 1h\nbacklog = 2\nperiodic_remove = JobStatus == 1 && time() - QDate > 400\n");
  EXPECT_EQ(books.accounts.at("ada").finished, 5);
}

}  // namespace
}  // namespace gleaner::simulator
