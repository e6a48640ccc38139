// Kills the workstation, the shadow or the schedd at the steps of a checkpoint, a restore and a job's end, and at
// random moments between them. GLEANER_TEST_KILLS says how many times, and GLEANER_TEST_SEED picks which and in what
// order.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <span>

#include "base/text.h"
#include "tests/power_cuts/watched_pool.h"

namespace gleaner::test {
namespace {

enum class Occasion : std::uint8_t { checkpoint, eviction, restore, exit };
constexpr std::array kOccasionNames{"a checkpoint", "an eviction", "a restore", "the job's end"};

constexpr const char* kCheckpointSteps[] = {
    "freezing",      "frozen",     "dumped",    "packed",   "files-synced", "epoch-started", "captured",       "thawed",
    "chunks-stored", "committing", "committed", "uploaded", "reported",     "epoch-dropped", "checkpoint-over"};
constexpr const char* kRestoreSteps[] = {"fetched",     "record-undone", "epoch-undone",
                                         "rolled-back", "restored",      "running"};
constexpr const char* kExitSteps[] = {"exited", "files-saved", "discarding"};
constexpr std::array kVictims{"ws1", "shadow", "schedd"};

struct Cut {
  Occasion occasion;
  std::string step;
  Words victims;
  std::optional<std::chrono::microseconds> delay;  // After the step. Nothing: while it is held.

  std::string text() const {
    return fmt::format("{} {} step {} of {}", join(victims, " and "),
                       delay ? fmt::format("{} us after", delay->count()) : "at", step,
                       kOccasionNames.at(static_cast<std::size_t>(occasion)));
  }
};

std::vector<Cut> every_exact_cut() {
  std::vector<Cut> cuts;
  const auto add = [&](Occasion occasion, std::span<const char* const> steps) {
    for (const char* step : steps) {
      for (const char* victim : kVictims) cuts.push_back({occasion, step, {victim}});
    }
  };
  add(Occasion::checkpoint, kCheckpointSteps);
  add(Occasion::eviction, kCheckpointSteps);
  add(Occasion::restore, kRestoreSteps);
  add(Occasion::exit, kExitSteps);
  return cuts;
}

// Three in five are at a step, until all of those have had their turn.
std::vector<Cut> plan_cuts(std::size_t count, std::mt19937& random) {
  const std::vector<Cut> exact = every_exact_cut();
  std::vector<Cut> cuts = exact;
  std::ranges::shuffle(cuts, random);
  cuts.resize(std::min(cuts.size(), count * 3 / 5));
  while (cuts.size() < count) {
    Cut cut = exact[random() % exact.size()];
    if (cut.occasion == Occasion::exit) continue;            // The shadow may have gone by then.
    if (random() % 4 == 0) cut.victims = {"schedd", "ws1"};  // The whole building.
    const unsigned longest = 1000U << random() % 10;
    cut.delay = std::chrono::microseconds(random() % longest);
    cuts.push_back(std::move(cut));
  }
  std::ranges::shuffle(cuts, random);
  return cuts;
}

void bring_about(Occasion occasion, WatchedPool& watched) {
  switch (occasion) {
    case Occasion::checkpoint:
      return watched.ask_for_checkpoint();
    case Occasion::eviction:
      return watched.evict();
    case Occasion::restore:
      return watched.crash("ws1");
    case Occasion::exit:
      return watched.tell_job_to_stop();
  }
}

void make_cut(const Cut& cut, WatchedPool& watched) {
  // The schedd makes a job wait once it has lost three runs in a row. And a job's first checkpoint drops no epoch.
  const auto runs_to_lose = std::ranges::count(cut.victims, "ws1") + (cut.occasion == Occasion::restore ? 1 : 0);
  if (watched.runs_since_checkpoint() + runs_to_lose > 2 || (cut.step == "epoch-dropped" && watched.commits() == 0)) {
    watched.checkpoint();
    watched.await_progress();
  }
  bring_about(cut.occasion, watched);
  Fd hold = watched.hold_at(cut.step);
  if (cut.delay) {
    hold.reset();
    const Time moment = BootClock::now() + *cut.delay;
    watched.await("the moment", [&] { return BootClock::now() >= moment; });
  }
  for (const std::string& victim : cut.victims) watched.crash(victim);
}

std::int64_t setting_or(const char* name, std::int64_t usual) {
  const char* given = std::getenv(name);
  return given != nullptr ? parse_int(given).value() : usual;
}

TEST(PowerCuts, AJobResumesFromItsLastCheckpointAndEachChangeHappensOnce) {
  WatchedPool watched;
  SKIP_WITHOUT_CHECKPOINTS(watched);
  const auto seed = static_cast<unsigned>(setting_or("GLEANER_TEST_SEED", 1));
  std::mt19937 random(seed);
  const std::vector<Cut> cuts = plan_cuts(setting_or("GLEANER_TEST_KILLS", 12), random);
  watched.submit(random() % 1'000'000);
  for (std::size_t done = 0; done < cuts.size() && !HasFailure(); ++done) {
    const Cut& cut = cuts[done];
    watched.await_progress();
    fmt::print("seed {}, kill {}: {}\n", seed, done + 1, cut.text());
    std::fflush(stdout);
    make_cut(cut, watched);
    EXPECT_EQ(watched.failed_checkpoints(), 0) << watched.log();
    if (cut.occasion != Occasion::exit) continue;
    watched.finish();
    watched.submit(random() % 1'000'000);
  }
  watched.await_progress();
  EXPECT_EQ(watched.failed_checkpoints(), 0) << watched.log();
  watched.finish();
}

}  // namespace
}  // namespace gleaner::test
