// Small studies whose outcomes can be worked out by hand.
#include <fmt/core.h>

#include "simulator/report.h"
#include "tests/simulator/studies.h"

namespace gleaner::simulator {
namespace {

using testing::ElementsAre;

constexpr double kSecond = 1.0 / 3600;  // In hours.
const std::string kPunctualOwner =
    "[machines desk]\ncpus = 1\nowners = office\nabsent = 0%\narrives = 9:00\nleaves = 17:00\nlunch_lasts = 0\n"
    "sits = 9h\npauses = 0\n";

// "HOURS:MM:SS began" and the like, for each run.
struct Diary {
  Books run(const std::string& text, const Variations& variations = {}) {
    const auto note = [this](std::string_view what) {
      return [this, what](Witness::Ad, Witness::Ad) {
        const UnixTime at = classad::current_time() - kFirstMidnight;
        entries.push_back(fmt::format("{}:{:02}:{:02} {}", at / 3600, at / 60 % 60, at % 60, what));
      };
    };
    return books_of(text, variations, {.run_began = note("began"), .run_ended = note("ended")});
  }

  std::vector<std::string> entries;
};

TEST(Engine, JobsTakeTurnsAndTheirWaitsAreCounted) {
  const Books books = books_of("[machines node]\ncpus = 2\n[jobs ada]\nruntime = 1h\ncount = 5\n");
  const Account& ada = books.accounts.at("ada");
  EXPECT_EQ(ada.finished, 5);
  EXPECT_NEAR(ada.kept.hours(), 5, kSecond);
  EXPECT_EQ(books.end, 3h + 1min);
  EXPECT_NEAR(books.offered.hours(), 2 * seconds_in(books.end) / 3600, kSecond);
  EXPECT_NEAR(books.waiting.hours(), 1 + 1 + 2, kSecond);
  EXPECT_THAT(report_text(books), testing::ContainsRegex("ada +100.0% +5 +0 +5 +0 +0 +0 +48m +2.0h +2.0h"));
}

TEST(Engine, AVanillaJobLosesItsWorkToTheOwner) {
  Diary diary;
  const Books books = diary.run(kPunctualOwner + "[jobs ada]\nruntime = 12h\n");
  EXPECT_THAT(diary.entries, ElementsAre("0:00:00 began", "9:10:00 ended", "17:15:00 began", "29:15:00 ended"));
  EXPECT_NEAR(books.lost.hours(), 9, kSecond);
  EXPECT_NEAR(books.kept.hours(), 12, kSecond);
  EXPECT_NEAR(books.offered.hours(), 9 + 12 + 60 * kSecond, 2 * kSecond);
  EXPECT_EQ(books.accounts.at("ada").evictions, 1);
}

TEST(Engine, AStandardJobPaysTheMeasuredCostOfAMove) {
  Diary diary;
  const std::string job = "[jobs ada]\nruntime = 12h\nuniverse = standard\nrequest_memory = 1 GB\n";
  const Books moved = diary.run(kPunctualOwner + job + "checkpoint_interval = 0\n");
  EXPECT_THAT(diary.entries, ElementsAre("0:00:00 began", "9:10:08 ended", "17:15:00 began", "20:15:08 ended"));
  EXPECT_EQ(moved.lost.hours(), 0);
  EXPECT_NEAR(moved.checkpointing.hours(), 16.7 * kSecond, 0.01 * kSecond);

  // Killed without a last checkpoint, it loses what it did since the one before.
  const Books killed =
      books_of(kPunctualOwner + job + "checkpoint_interval = 7200\n", {.knobs = {"WANT_VACATE = False"}});
  EXPECT_NEAR(killed.lost.hours(), 1, 60 * kSecond);
  EXPECT_NEAR(killed.kept.hours(), 12, kSecond);
  EXPECT_EQ(killed.accounts.at("ada").checkpoints, 4 + 2);
}

TEST(Engine, ACheckpointThatTheLinkCannotCarryInTimeIsLost) {
  const Books books = books_of("duration = 10h\n" + kPunctualOwner +
                               "[jobs ada]\nruntime = 12h\nuniverse = standard\nrequest_memory = 1 GB\n"
                               "checkpoint_interval = 0\n[checkpoints]\nlink_mbits = 10\n");
  EXPECT_NEAR(books.lost.hours(), 9, kSecond);
  EXPECT_NEAR(books.checkpointing.hours(), 600 * kSecond, kSecond);  // MachineMaxVacateTime.
}

TEST(Link, IsSharedEquallyAndFreedByAnImageThatIsGivenUp) {
  Agenda agenda;
  Link link(agenda, 8590);  // A GiB a second.
  std::map<std::string, double> arrived;
  const auto note = [&](const char* name) { return [&, name] { arrived[name] = seconds_in(agenda.now()); }; };
  Transfer small(link, note("small")), large(link, note("large")), slow(link, note("slow")), lost(link, note("lost"));
  small.start(1, 0s);
  slow.start(1, 1min);
  large.start(5, 0s);
  lost.start(100, 0s);
  agenda.after(6s, [&] { lost.cancel(); });
  while (agenda.has_event_by(kDay)) agenda.take_event()();
  const auto at = [](const char* name, double seconds) {
    return testing::Pair(name, testing::DoubleNear(seconds, 0.01));
  };
  EXPECT_THAT(arrived, ElementsAre(at("large", 4 + 2 + 3), at("slow", 60), at("small", 4)));
}

TEST(Engine, PoliciesThatReadTheClockActOnTheSecond) {
  Diary diary;
  diary.run("duration = 4h\n[machines node]\ncpus = 1\n[jobs ada]\nruntime = 2h\n",
            {.knobs = {"START = time() % 86400 >= 1000 && time() % 86400 < 5000", "WANT_SUSPEND = False",
                       "PREEMPT = TotalJobRunTime >= 2777", "WANT_VACATE = False"}});
  EXPECT_THAT(diary.entries, ElementsAre("0:16:40 began", "1:02:57 ended", "1:02:57 began", "1:49:14 ended"));
}

// A lease of three seconds makes the startd tick all the time, as a real one does.
TEST(Engine, SkippingTicksChangesNothing) {
  const auto run_with_lease = [](int seconds) {
    return books_of(fmt::format("duration = 80m\n[machines desk]\ncpus = 2\nowners = office\nabsent = 0%\n"
                                "arrives = 0:05\nsits = 1m to 3m\npauses = 1m to 8m\n"
                                "[jobs ada]\nruntime = 9m\ncount = 9\njob_lease_duration = {0}\n"
                                "[jobs bob]\nruntime = 2h\nuniverse = standard\ncheckpoint_interval = 100\n"
                                "job_lease_duration = {0}\n",
                                seconds),
                    {.knobs = {"StartIdleTime = 100", "ContinueIdleTime = 30", "MaxSuspendTime = 170"}});
  };
  const Books ticking = run_with_lease(3), skipping = run_with_lease(2400);
  EXPECT_GT(ticking.accounts.at("ada").evictions, 1);
  EXPECT_EQ(skipping.accounts.at("ada").evictions, ticking.accounts.at("ada").evictions);
  EXPECT_EQ(skipping.accounts.at("bob").checkpoints, ticking.accounts.at("bob").checkpoints);
  EXPECT_NEAR(skipping.kept.hours(), ticking.kept.hours(), 20 * kSecond);
  EXPECT_NEAR(skipping.lost.hours(), ticking.lost.hours(), 20 * kSecond);
}

TEST(Engine, JobsThatCannotRunAreCounted) {
  const Books books = books_of(
      "[machines node]\n[jobs huge]\nruntime = 1h\nrequest_cpus = 64\n"
      "[jobs held]\nruntime = 2h\nallowed_execute_duration = 600\n"
      "[jobs removed]\nruntime = 2h\nperiodic_remove = time() - QDate > 60\n[jobs refused]\nruntime = 1h\ncount = 4\n",
      {.knobs = {"MAX_JOBS_PER_SUBMISSION = 3"}});
  EXPECT_EQ(books.end, kWeek);
  EXPECT_EQ(books.accounts.at("huge").unstarted, 1);
  EXPECT_THAT(books.accounts.at("huge").waits, ElementsAre(kWeek));
  EXPECT_EQ(books.accounts.at("held").dropped, 1);
  EXPECT_EQ(books.accounts.at("removed").dropped, 1);
  EXPECT_EQ(books.accounts.at("refused").dropped, 4);
  ASSERT_EQ(books.refusals.size(), 1U);
  EXPECT_EQ(books.refusals[0].line, 11);
  EXPECT_EQ(books.kept.hours(), 0);
}

TEST(Engine, ASeedGivesTheSameReportEveryTime) {
  const std::string text =
      "duration = 12h\n[machines desk]\ncount = 3\ncpus = 2\nowners = office\n"
      "[jobs ada]\nruntime = about 2h\nbacklog = 2\n[jobs bob]\nruntime = 1h to 3h\nevery = about 1h\n";
  const std::string report = report_json(books_of(text));
  EXPECT_EQ(report_json(books_of(text)), report);
  EXPECT_NE(report_json(books_of(text, {.seed = "2"})), report);
}

}  // namespace
}  // namespace gleaner::simulator
