#include <fmt/core.h>

#include "tests/negotiator/lab.h"
#include "tests/support/testing.h"

namespace gleaner::negotiator {
namespace {

using testing::HasSubstr;

constexpr Duration kUntilHeld = 4min;
constexpr std::string_view kBobsFourCores = R"(User = "bob@lab"; RequestCpus = 4)";

// Ada's jobs on every core, which end at different times and are followed by others for ever.
void stream_of_small_jobs(Lab& lab, int cores) {
  for (int core = 0; core < cores; ++core) lab.submit(fmt::format("first{}", core), 1, 7min * (core + 1));
  lab.submit("small", 1'000'000, 1h);
}

TEST(HeldRoom, AWholeMachineJobStartsUnderAStreamOfSmallOnesOnlyIfRoomIsHeld) {
  for (const bool held : {false, true}) {
    Lab lab(fmt::format("HOLD_ROOM = {}", held));
    for (const char* host : {"a", "b"}) lab.machine(host, 4);
    stream_of_small_jobs(lab, 8);
    lab.pass(90min);
    lab.submit("big", 1, 1h, kBobsFourCores);
    lab.pass(1h + kUntilHeld);
    EXPECT_EQ(lab.starts("big"), held ? 1 : 0);
    lab.pass(6h);
    EXPECT_EQ(lab.running(), "a: small small small small | b: small small small small");
    EXPECT_GT(lab.use(), 0.95);
    EXPECT_EQ(lab.evictions("small"), 0);
  }
}

TEST(HeldRoom, NothingIsHeldAtFirstOrOnceTheJobHasGone) {
  Lab lab;
  lab.machine("a", 4);
  lab.submit("long", 1, Lab::kForEver);
  lab.submit("big", 1, 1h, kBobsFourCores);
  lab.submit("early", 1, 1min);
  EXPECT_EQ(lab.starts("early"), 1);
  lab.pass(kUntilHeld);
  lab.submit("late", 1, 1h);
  EXPECT_EQ(lab.running(), "a: long");
  EXPECT_THAT(lab.reasons("late"), HasSubstr("Room is being held for a larger job of bob@lab"));
  EXPECT_THAT(lab.reasons("big"), HasSubstr("held for it on slot1@a. It waits for jobs there that have no limit"));
  lab.remove("big");
  EXPECT_EQ(lab.running(), "a: late long");
}

TEST(HeldRoom, OnlyJobsThatEndInTimeOrLeaveEnoughAreBackfilled) {
  const std::pair<std::string_view, int> cases[] = {{"", 1},
                                                    {"AllowedExecuteDuration = 3300", 3},
                                                    {"AllowedJobDuration = 3300", 3},
                                                    {"AllowedExecuteDuration = 3400", 1}};
  for (const auto& [limit, want] : cases) {
    Lab lab;
    lab.machine("a", 5);
    lab.submit("hour", 2, 1h, "AllowedExecuteDuration = 3600");
    lab.submit("big", 1, 1h, kBobsFourCores);
    lab.pass(kUntilHeld);
    lab.submit("filler", 1000, want == 1 ? Lab::kForEver : Duration(55min), limit);
    EXPECT_EQ(lab.starts("filler"), want) << limit;
    EXPECT_THAT(lab.reasons("big"), HasSubstr("must end within 56 minutes"));
    lab.pass(56min);
    EXPECT_EQ(lab.starts("big"), 1) << limit;
  }
}

TEST(HeldRoom, StandardJobsFillTheRoomAndLeaveWhenNothingElseIsInTheWay) {
  for (const bool may_evict : {true, false}) {
    Lab lab(fmt::format("NEGOTIATOR_CONSIDER_PREEMPTION = {}", may_evict));
    lab.machine("a", 4);
    lab.submit("hour", 1, 1h);
    lab.submit("big", 1, 2h, kBobsFourCores);
    lab.pass(kUntilHeld);
    lab.submit("standard", 10, Lab::kForEver, "JobUniverse = 1");
    lab.pass(55min);
    EXPECT_EQ(lab.running(), may_evict ? "a: hour standard standard standard" : "a: hour");
    lab.pass(1h);
    EXPECT_EQ(lab.running(), "a: big");
    EXPECT_EQ(lab.evictions("standard"), may_evict ? 3 : 0);
  }
}

TEST(HeldRoom, NoMoreStandardJobsLeaveThanMustAndNoneThatIsLargerOrFavoured) {
  Lab lab;
  lab.machine("a", 8, "Rank = TARGET.Tier");
  lab.submit("wide", 1, Lab::kForEver, "JobUniverse = 1; RequestCpus = 3");
  lab.submit("favoured", 2, Lab::kForEver, "JobUniverse = 1; Tier = 1");
  lab.submit("plain", 3, Lab::kForEver, "JobUniverse = 1");
  lab.submit("pair", 1, Lab::kForEver, R"(User = "bob@lab"; RequestCpus = 2; JobUniverse = 1)");
  lab.pass(5h);
  EXPECT_EQ(lab.running(), "a: favoured favoured pair plain wide");
  EXPECT_EQ(lab.evictions("plain"), 2);
  EXPECT_EQ(lab.evictions("pair") + lab.evictions("wide") + lab.evictions("favoured"), 0);
}

TEST(HeldRoom, MemoryIsHeldLikeCores) {
  Lab lab;
  lab.machine("a", 4);
  lab.submit("first", 1, 30min, "RequestMemory = 1024");
  lab.submit("small", 1000, 1h, "RequestMemory = 1024");
  lab.submit("big", 1, 1h, R"(User = "bob@lab"; RequestMemory = 4000)");
  lab.pass(1h);
  EXPECT_EQ(lab.running(), "a: big");
}

TEST(HeldRoom, ItIsHeldWhereItWillSoonestBeReadyAndMovesWhenTheOwnerReturns) {
  Lab lab;
  for (const auto& [host, hours] : {std::pair{"a", 3}, {"b", 1}, {"c", 2}}) {
    lab.machine(host, 4);
    lab.submit(host, 4, 1h * hours, fmt::format("AllowedExecuteDuration = {}", 3600 * hours));
  }
  lab.machine("tiny", 2, "Requirements = TARGET.RequestCpus > 1");
  lab.submit("big", 1, 1h, kBobsFourCores);
  lab.pass(kUntilHeld);
  EXPECT_THAT(lab.reasons("big"), HasSubstr("on slot1@b."));
  lab.owner_returns("b");
  lab.pass(kUntilHeld);
  EXPECT_THAT(lab.reasons("big"), HasSubstr("on slot1@c."));
}

TEST(HeldRoom, AMachineWhoseJobNeverEndsIsGivenUpForAnother) {
  Lab lab("HOLD_ROOM_AFTER = 1800");
  lab.machine("a", 4);
  lab.submit("endless", 1, Lab::kForEver);
  lab.submit("first", 3, 10min);
  lab.machine("b", 4);
  for (int core = 0; core < 4; ++core) {
    lab.submit(fmt::format("small{}", core), 1000, 5h + 7min * core, R"(Requirements = TARGET.Machine == "b")");
  }
  lab.submit("big", 1, 1h, kBobsFourCores);
  lab.pass(kFirstWaitForEndless);
  EXPECT_THAT(lab.reasons("big"), HasSubstr("on slot1@a."));
  lab.pass(7h);
  EXPECT_EQ(lab.starts("big"), 1);
}

TEST(HeldRoom, NothingIsHeldForAJobThatCouldNotStartOrIsOutOfTurn) {
  const std::string_view cases[] = {
      R"(User = "bob@lab"; RequestCpus = 5)",
      R"(User = "bob@lab"; RequestCpus = 4; Requirements = false)",
      R"(User = "bob@lab"; RequestCpus = 4; ConcurrencyLimits = "licence:2")",
      R"(User = "bob@lab"; RequestCpus = 4; AccountingGroup = "nice-user.bob")",
      R"(RequestCpus = 4; JobPrio = -1)",
  };
  for (const std::string_view job : cases) {
    Lab lab("LICENCE_LIMIT = 1");
    lab.machine("a", 4);
    stream_of_small_jobs(lab, 4);
    lab.submit("big", 1, 1h, job);
    lab.pass(3h);
    EXPECT_DOUBLE_EQ(lab.use(), 1) << job;
    EXPECT_EQ(lab.starts("big"), 0) << job;
  }
}

TEST(HeldRoom, AUsersOwnLaterJobsDoNotPassItsLargeOneForEver) {
  Lab lab;
  for (const char* host : {"a", "b"}) lab.machine(host, 4);
  stream_of_small_jobs(lab, 8);
  lab.submit("big", 1, 1h, kBobsFourCores);
  lab.submit("later", 1000, 50min, R"(User = "bob@lab")");
  lab.pass(3h);
  EXPECT_EQ(lab.starts("big"), 1);
}

TEST(HeldRoom, AParallelJobGetsRoomOnSeveralMachinesUnlessItCouldNeverStart) {
  const std::pair<std::string_view, int> cases[] = {
      {"MinHosts = 3", 3}, {"MinHosts = 5", 0}, {R"(MinHosts = 3; ConcurrencyLimits = "licence")", 0}};
  for (const auto& [job, want] : cases) {
    Lab lab("LICENCE_LIMIT = 2");
    for (const char* host : {"a", "b"}) lab.machine(host, 4);
    stream_of_small_jobs(lab, 8);
    lab.pass(90min);
    lab.submit("gang", job == "MinHosts = 5" ? 5 : 3, 1h,
               fmt::format(R"(User = "bob@lab"; RequestCpus = 2; JobUniverse = 11; {})", job));
    lab.pass(1h + kUntilHeld);
    EXPECT_EQ(lab.starts("gang"), want) << job << ": " << lab.running() << ". " << lab.reasons("gang");
    if (want > 0) continue;
    EXPECT_DOUBLE_EQ(lab.use(), 1) << job;
    lab.submit("big", 1, 1h, R"(User = "eve@lab"; RequestCpus = 4)");
    lab.pass(1h + kUntilHeld);
    EXPECT_EQ(lab.starts("big"), 1) << job;
  }
}

}  // namespace
}  // namespace gleaner::negotiator
