// The whole pool on a virtual clock. docs/development.md says how to run other seeds, and how to replay one.
#include <cstdlib>

#include "base/text.h"
#include "tests/simulation/pool.h"
#include "tests/support/testing.h"

namespace gleaner::simulation {
namespace {

struct Story {
  std::string violation, trace;
  std::uint64_t digest = 0;
};

Story simulate(std::uint64_t seed, bool traced, Defect defect = Defect::none) {
  World world(seed, defect, traced);
  Pool pool(world);
  std::string violation;
  try {
    pool.run();
  } catch (const std::exception& problem) {
    violation = problem.what();
  }
  return {violation, world.trace(), world.digest()};
}

std::optional<std::uint64_t> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return std::nullopt;
  const auto number = parse_int(text);
  if (number.value_or(0) < 1) throw std::runtime_error(fmt::format("{} must be a number from 1 up", variable));
  return number;
}

TEST(Simulation, KeepsEveryInvariant) {
  constexpr int kMostFailures = 20;
  const std::optional<std::uint64_t> first = number_in("GLEANER_TEST_SEED");
  const std::uint64_t count = number_in("GLEANER_TEST_SEEDS").value_or(first ? 1 : 200);
  int failures = 0;
  for (std::uint64_t seed = first.value_or(1); seed < first.value_or(1) + count && failures < kMostFailures; ++seed) {
    const Story story = simulate(seed, count == 1);
    if (count == 1) fmt::print("{}digest {:016x}\n", story.trace, story.digest);
    if (story.violation.empty()) continue;
    ++failures;
    ADD_FAILURE() << "GLEANER_TEST_SEED=" << seed << " shows how " << story.violation;
  }
}

TEST(Simulation, ASeedReplaysExactly) {
  std::vector<std::unique_ptr<char[]>> clutter;  // So that the second time, pointers have another order.
  std::set<std::uint64_t> digests;
  const std::uint64_t count = number_in("GLEANER_TEST_SEEDS").value_or(15);
  for (std::uint64_t seed = 1; seed <= count; ++seed) {
    const Story once = simulate(seed, true);
    for (std::size_t bytes = 16; bytes < 1024; bytes += 16) clutter.push_back(std::make_unique<char[]>(bytes));
    const Story again = simulate(seed, true);
    ASSERT_EQ(once.trace, again.trace) << "seed " << seed;
    ASSERT_EQ(once.digest, again.digest) << "seed " << seed;
    digests.insert(once.digest);
  }
  EXPECT_EQ(digests.size(), count);
}

// The first violation with these words, which tracing must not change.
void expect_caught(Defect defect, const std::string& words) {
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    const std::string violation = simulate(seed, false, defect).violation;
    if (violation.find(words) == std::string::npos) continue;
    EXPECT_EQ(simulate(seed, true, defect).violation, violation);
    return;
  }
  FAIL() << "no seed shows that something " << words;
}

TEST(Simulation, CatchesADiskThatLiesAboutASync) { expect_caught(Defect::disk_lies, "was acknowledged, and is lost"); }

TEST(Simulation, CatchesALeaseThatLastsLongerOnTheWorkstation) {
  expect_caught(Defect::workstation_clock_is_slow, "runs in two places at once");
}

TEST(Simulation, CatchesAShadowThatServesAnyRun) { expect_caught(Defect::shadow_ignores_grants, "by a stale run"); }

TEST(Simulation, CatchesJobsThatOutliveTheirStartd) { expect_caught(Defect::jobs_outlive_startd, "gives out"); }

}  // namespace
}  // namespace gleaner::simulation
