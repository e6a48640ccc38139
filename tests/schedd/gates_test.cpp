// Jobs that wait for others, on a real database. They are local jobs, so that no claims are needed.
#include "schedd/recalls.h"
#include "schedd/runs.h"
#include "tests/schedd/test_schedd.h"

namespace gleaner::schedd {
namespace {

class Dependent : public testing::Test, public TestSchedd {
 protected:
  // With the history read, as the shell does it.
  void advance() {
    for (std::vector<JobId> asked; !(asked = turn().recalls).empty();) {
      Recalls recalls;
      recalls.add(asked);
      while (recalls.pending()) test::must(recalls.proceed(store, queue().gates(), context()));
    }
  }
  void add(const std::string& more = "", std::size_t count = 1, const Caller& caller = kAlice) {
    test::must(try_submit("JobUniverse = 12\n" + more, std::vector<std::string>(count), caller));
    advance();
  }
  void add_after(const std::string& dependencies, const Caller& caller = kAlice) {
    add(fmt::format("JobDependencies = \"{}\"", dependencies), 1, caller);
  }
  void tell(JobId id, const pb::Report& report) {
    Runs(queue(), context()).report(job(id), report);
    advance();
  }
  void begin(JobId id) {
    pb::Report report;
    report.mutable_executing();
    tell(id, report);
  }
  void exit(JobId id, int code) {
    pb::Report report;
    report.mutable_end()->set_kind(pb::RunEnd::EXITED);
    report.mutable_end()->set_exit_code(code);
    tell(id, report);
  }
  void apply(pb::Act::Action action, JobId id) {
    test::must(act(action, id));
    advance();
  }
  // For each of a cluster's first jobs: Running, Waiting, Held or gone.
  std::string states(std::int32_t cluster, std::int32_t count = 1) {
    std::string letters;
    for (std::int32_t proc = 0; proc < count; ++proc) {
      const Job* found = queue().find(JobId{cluster, proc});
      letters += found == nullptr ? '-' : found->run ? 'R' : found->status == JobStatus::held ? 'H' : 'W';
    }
    return letters;
  }
};

TEST_F(Dependent, EachKindAnswersToHowTheJobEndedWhetherBeforeOrAfterItWasSubmitted) {
  const struct {
    std::optional<int> code;  // Nothing: removed before it started.
    const char* states;       // Of after, afterok, afternotok and afterany.
  } cases[] = {{0, "RR-R"}, {3, "R-RR"}, {{}, "--RR"}};
  std::int32_t cluster = 0;
  for (const auto& c : cases) {
    for (const bool late : {false, true}) {
      const JobId parent{++cluster, 0};
      add(c.code ? "" : "JobStatus = 5");
      const auto end = [&] { c.code ? exit(parent, *c.code) : apply(pb::Act::REMOVE, parent); };
      if (late) end();
      for (const char* kind : {"after", "afterok", "afternotok", "afterany"}) {
        add_after(fmt::format("{}:{}", kind, parent.text()));
        EXPECT_TRUE(late || states(cluster + 1) == "W") << kind;
        ++cluster;
      }
      if (!late) end();
      EXPECT_EQ(states(cluster - 3) + states(cluster - 2) + states(cluster - 1) + states(cluster), c.states) << late;
    }
  }
}

TEST_F(Dependent, AJobWaitsForAllItNamesAndSaysSoAcrossRestarts) {
  add("JobStatus = 5", 2);
  add();
  add_after("after:2.0 afterok:1.0 afterany:1.1");
  EXPECT_EQ(job({3, 0}).ad.get_string("WaitingFor"), "job 2.0 to start, and 2 more");
  begin({2, 0});
  apply(pb::Act::REMOVE, {1, 1});
  restart();
  EXPECT_EQ(job({3, 0}).ad.get_string("JobDependencies"), "afterok:1.0");
  apply(pb::Act::HOLD, {3, 0});
  apply(pb::Act::RELEASE, {3, 0});
  EXPECT_EQ(states(3), "W");
  apply(pb::Act::RELEASE, {1, 0});
  exit({1, 0}, 0);
  EXPECT_EQ(states(3), "R");
  EXPECT_FALSE(job({3, 0}).ad.contains("WaitingFor"));
}

TEST_F(Dependent, AClustersEndedJobsAreCountedFromTheHistory) {
  add("MaxRunningInCluster = 100", 600);
  for (std::int32_t proc = 0; proc < 598; ++proc) {
    pb::Report report;
    report.mutable_end()->set_kind(pb::RunEnd::EXITED);
    report.mutable_end()->set_exit_code(proc == 0 ? 1 : 0);
    if (!job({1, proc}).run) advance();
    Runs(queue(), context()).report(job({1, proc}), report);
  }
  for (const char* wanted : {"afterok:1", "afterok:1[598]", "afterok:1[599]", "afterany:1", "afternotok:1[1]"}) {
    add_after(wanted);
  }
  const auto all = [this] { return states(2) + states(3) + states(4) + states(5) + states(6); };
  EXPECT_EQ(all(), "-WWWR");
  exit({1, 598}, 0);
  EXPECT_EQ(all(), "-RWWR");
  exit({1, 599}, 1);
  EXPECT_EQ(all(), "-R-RR");
}

TEST_F(Dependent, WhatCanNeverRunIsRemovedWithItsReasonAndSoIsWhatNeedsIt) {
  add();
  add_after("afterok:1.0");
  add_after("afterok:2.0");
  add_after("afterok:99.0");
  add_after("afterok:soon");
  exit({1, 0}, 1);
  EXPECT_EQ(states(2) + states(3) + states(4) + states(5), "---H");
  EXPECT_THAT(log, testing::HasSubstr("it was to wait for job 2.0 to succeed, which can't happen now"));
  EXPECT_THAT(log, testing::HasSubstr("job 99.0 to succeed, which is not in the queue or the history"));
  EXPECT_THAT(log, testing::HasSubstr("\"afterok:soon\" is not a dependency"));
}

TEST_F(Dependent, OnlyAJobsOwnerPutsOthersBeforeIt) {
  add_after("on:2");
  add_after("beforeok:1.0", kBob);
  add_after("beforeok:1.0");
  add_after("beforeany:1.0");
  add_after("beforeok:1.0");
  EXPECT_EQ(states(2) + states(3) + states(4) + states(5), "-RR-");
  exit({3, 0}, 0);
  EXPECT_EQ(states(1), "W");
  exit({4, 0}, 1);
  EXPECT_EQ(states(1), "R");
}

TEST_F(Dependent, OnlySoManyOfAClusterRunAtOnce) {
  add("MaxRunningInCluster = 2", 5);
  EXPECT_EQ(states(1, 5), "RRWWW");
  apply(pb::Act::HOLD, {1, 2});
  exit({1, 1}, 0);
  EXPECT_EQ(states(1, 5), "R-HRW");
  apply(pb::Act::RELEASE, {1, 2});
  apply(pb::Act::REMOVE, {1, 4});
  EXPECT_EQ(states(1, 5), "R-WR-");

  // The runs are found again, although the job that waits comes before one of them.
  Context later{context().settings, context().now};
  Queue restored(later);
  Snapshot snapshot = test::must(store.load());
  restored.restore(snapshot);
  restored.review();
  EXPECT_EQ(restored.next_local(), nullptr);

  exit({1, 0}, 0);
  EXPECT_EQ(states(1, 5), "--RR-");
}

}  // namespace
}  // namespace gleaner::schedd
