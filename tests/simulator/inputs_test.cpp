// Studies, traces, histories and owners' hours, as they are read.
#include "classad/codec.h"
#include "tests/simulator/studies.h"

namespace gleaner::simulator {
namespace {

using testing::HasSubstr;

classad::ClassAd ad_of(const JobKind& kind) { return *classad::decode(kind.ad); }

TEST(StudyFile, BadInputIsNamedByFileAndLine) {
  const std::string machines = "[machines desk]\n", jobs = "[jobs ada]\nruntime = 1h\n";
  const std::pair<std::string, std::string> cases[] = {
      {"duraton = 1d\n", "a.sim:1: error: duraton is no setting of a study\n  fix: did you mean duration?"},
      {"\nduration = soon\n", "a.sim:2: error: duration = soon is not a time"},
      {"config = missing.conf\n", "a.sim:1: error: cannot open missing.conf"},
      {"[machines desk\n", "a.sim:1: error: this heading is never closed"},
      {"[desks]\n", "a.sim:1: error: a study has no section [desks]"},
      {machines + machines, "a.sim:2: error: these machines need a name of their own"},
      {machines + "count = 0\n", "a.sim:2: error: count = 0 is not a whole number from 1 to 10000"},
      {machines + "cpus = 4 # each\n", "fix: move the comment to a line of its own"},
      {machines + "START = True\n", "knobs go in the configuration"},
      {machines + "owners = office\ndays = Mon-Fry\n", "a.sim:3: error: \"Mon-Fry\" is not a day of the week"},
      {machines + "owners = office\nabsent = 0.1\n", "a.sim:3: error: absent = 0.1 is not a percentage"},
      {machines + "[jobs ada]\n", "a.sim:2: error: these jobs need a runtime"},
      {machines + "[jobs ada]\nruntime = 2h to 1h\n", "a.sim:3: error: runtime = 2h to 1h is not a time"},
      {machines + jobs + "\n\nrequest_memory = 4 GG\n", "a.sim:6: error: request_memory"},
      {machines + jobs + "queue 5\n", "a.sim:4: error: \"queue 5\" is not a setting"},
      {machines + jobs + "every = 1m\nbacklog = 3\n", "does not go with `backlog`"},
      {machines + jobs + "universe = local\n", "a.sim:2: error: these jobs would run on the submit host"},
      {machines + "[trace missing.swf]\n", "a.sim:2: error: cannot open missing.swf"},
      {machines, "a.sim: error: the study has no jobs"},
      {jobs, "a.sim: error: the study has no machines"},
      {"warm_up = 2d\nduration = 1d\n" + machines + jobs, "ends before its warm_up"},
  };
  for (const auto& [text, complaint] : cases) {
    const Result<Study> study = read_study(text, "a.sim");
    EXPECT_THAT(study ? "it was read" : render(study.error()), HasSubstr(complaint)) << text;
  }
}

TEST(StudyFile, ReadsAnUntidyFileAndItsConfiguration) {
  const test::TempDir dir;
  dir.write("mes études/pool.conf", "NUM_CPUS = 6\nBIG.NUM_SLOTS = 2\nStartIdleTyme = 5\n");
  const std::string text =
      "\xef\xbb\xbf# A study.\r\nCONFIG\t=\tpool.conf\r\n[ Machines  Desk ]\r\n[machines big]\r\ncpus = $(Big:8)\r\n"
      "[JOBS ada]\r\nRuntime = About  30 Minutes\r\nreqest_cpus = 2\r\n";
  const Study study = test::must(read_study(text, dir / "mes études/a.sim", {.definitions = {"big=32"}}));
  ASSERT_EQ(study.fleets.size(), 2U);
  EXPECT_EQ(study.fleets[0].cores(), 6);
  EXPECT_EQ(study.fleets[0].layout.slots.size(), 1U);
  EXPECT_EQ(study.fleets[1].cores(), 32);
  EXPECT_EQ(study.fleets[1].layout.slots.size(), 2U);
  EXPECT_TRUE(study.workload.streams.at(0).runtime.exponential);
  EXPECT_EQ(study.workload.streams.at(0).runtime.least, 30min);
  ASSERT_EQ(study.warnings.size(), 2U);
  EXPECT_THAT(render(study.warnings[0]), HasSubstr("pool.conf:3: "));
  EXPECT_THAT(render(study.warnings[1]), HasSubstr("a.sim:8: "));

  const Result<Study> misspelt = read_study(text, dir / "mes études/a.sim", {.definitions = {"bog=32"}});
  EXPECT_THAT(misspelt ? "" : misspelt.error().cause, HasSubstr("no $(bog)"));
}

TEST(Trace, GivesJobsTheirSizesTimesAndUsers) {
  const test::TempDir dir;
  const std::string trace =
      "; Version: 2.2\n; StartTime: Tue Feb 21 18:00:00 IST 2006\n"
      "1 0 5 100 2 -1 -1 2 7200 524288 1 7 1 -1 1 -1 -1 -1\n"
      "2 30 5 -1 -1 -1 -1 2 7200 -1 5 7 1 -1 1 -1 -1 -1\n"
      "3 60 5 50.5 -1 -1 -1 6 10 -1 0 8 1 -1 1 -1 -1 -1\n"
      "3 60 5 20 6 -1 -1 6 10 -1 2 8 1 -1 1 -1 -1 -1\n";
  dir.write("jobs.swf", trace);
  const std::string text = "[trace jobs.swf]\npriority = 3\n[machines node]\ncount = 2\n";
  const Study study = test::must(read_study(text, dir / "a.sim"));
  const std::vector<Arrival>& jobs = study.workload.arrivals;
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[0].at, kDay + 18h);
  EXPECT_EQ(jobs[0].runtime, 100s);
  EXPECT_EQ(jobs[0].kind->user, "user7");
  EXPECT_EQ(ad_of(*jobs[0].kind).get_int("RequestCpus"), 2);
  EXPECT_EQ(ad_of(*jobs[0].kind).get_int("RequestMemory"), 1024);
  EXPECT_EQ(ad_of(*jobs[0].kind).get_int("AllowedExecuteDuration"), 7200);
  EXPECT_EQ(ad_of(*jobs[0].kind).get_int("JobPrio"), 3);
  EXPECT_EQ(ad_of(*jobs[1].kind).get_int("MinHosts"), 6);
  ASSERT_EQ(study.warnings.size(), 1U);
  EXPECT_THAT(study.warnings[0].cause, HasSubstr("1 of the trace's jobs"));

  const Books books = test::must(simulate(study));
  EXPECT_NEAR(3600 * books.accounts.at("user7").kept.hours(), 2 * 100, 0.1);
  EXPECT_NEAR(3600 * books.accounts.at("user8").kept.hours(), 6 * 50.5, 0.1);
  EXPECT_EQ(books.accounts.at("user8").finished, 1);

  dir.write("jobs.swf", trace + "4 90 5 10 5000 -1 -1 5000 10 -1 1 8 1 -1 1 -1 -1 -1\n");
  EXPECT_THAT(test::must(read_study(text, dir / "a.sim")).warnings.at(1).cause, HasSubstr("more than 1024 processors"));

  for (const auto& [line, complaint] : {std::pair{"4 90 5\n", "jobs.swf:7: error: this line has 3 fields"},
                                        {"4 90 5 nan 1 1 1 1 1 1 1 1 1 1 1 1 1 1\n", "jobs.swf:7: error: field 4"}}) {
    dir.write("jobs.swf", trace + line);
    const Result<Study> bad = read_study(text, dir / "a.sim");
    EXPECT_THAT(bad ? "" : render(bad.error()), HasSubstr(complaint));
  }
}

TEST(History, ReplaysCompletedJobsAsTheyWereSubmitted) {
  const test::TempDir dir;
  const std::string common = "Owner = \"ada\"\nRequirements = true\nRequestCpus = 1\nJobUniverse = 1\n";
  dir.write("old.ads", common +
                           "QDate = 1700003600\nJobStatus = 4\nCommittedTime = 900\nRemoteWallClockTime = 900.0\n" +
                           "CumulativeSuspensionTime = 300\nLastCheckpointPlatform = \"other\"\nProject = \"x\"\n\n" +
                           common + "QDate = 1700000060\nJobStatus = 3\nCommittedTime = 5\n\n" +  //
                           common + "QDate = 1700000000\nJobStatus = 4\nCommittedTime = 120\n");
  const Study study = test::must(read_study("[machines node]\n[history old.ads]\n", dir / "a.sim"));
  const std::vector<Arrival>& jobs = study.workload.arrivals;
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(jobs[1].at - jobs[0].at, 1h);
  EXPECT_EQ(ad_of(*jobs[1].kind).get_string("Project"), "x");
  EXPECT_NEAR(3600 * test::must(simulate(study)).kept.hours(), 120 + 600, 0.1);

  const Study recent = test::must(read_study("[machines node]\n[history old.ads]\nlast = 30m\n", dir / "a.sim"));
  EXPECT_EQ(recent.workload.arrivals.size(), 1U);
  dir.write("old.ads", common + "QDate = = 5\n");
  const Result<Study> bad = read_study("[machines node]\n[history old.ads]\n", dir / "a.sim");
  EXPECT_THAT(bad ? "" : render(bad.error()), HasSubstr("old.ads:5: "));
}

TEST(Owners, KeepOfficeHours) {
  Owner owner({}, Chance(1, "desk1"));
  std::set<std::int64_t> days;
  Duration at_desk{};
  Sitting last;
  for (Sitting next = owner.next_sitting().value(); next.from < 100 * kWeek; next = owner.next_sitting().value()) {
    ASSERT_GE(next.from, last.until);
    ASSERT_LT(next.from / kDay % 7, 5);
    ASSERT_GE(next.from % kDay, 8h);
    ASSERT_LE(next.until % kDay, 18h + 30min);
    days.insert(next.from / kDay);
    at_desk += next.until - next.from;
    last = next;
  }
  EXPECT_NEAR(static_cast<double>(days.size()), 0.9 * 500, 25);
  // 8.5 hours less 45 minutes for lunch, and a fifth of that in pauses.
  EXPECT_NEAR(seconds_in(at_desk / std::ssize(days)) / 3600, 0.8 * 7.75, 0.3);
  EXPECT_FALSE(Owner({.absent = 1}, Chance(1, "desk1")).next_sitting());
}

TEST(Series, KeepsItsSumAsItsStepsWiden) {
  Series series(1h);
  series.add({0s, 2h}, 3);
  series.add({30 * kDay, 40 * kDay}, 2);
  EXPECT_DOUBLE_EQ(series.hours(), 3 + 480);
  const std::vector<double> means = series.means(40 * kDay, 2);
  EXPECT_NEAR(means[0], 6.0 / 480, 1e-9);
  EXPECT_NEAR(means[1], 1, 1e-9);
}

}  // namespace
}  // namespace gleaner::simulator
