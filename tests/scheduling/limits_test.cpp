#include "tests/scheduling/bench.h"

namespace gleaner::negotiator {
namespace {

using testing::HasSubstr;

constexpr std::string_view kNeedsSolver = R"(ConcurrencyLimits = "solver")";

TEST(Limits, EachCapsWhatRunsAndSaysSo) {
  const std::string in_lab = R"(AccountingGroup = "lab.x.ann"; )";
  const std::string lab = "GROUP_NAMES = lab, lab.x\nGROUP_ACCEPT_SURPLUS = true\n";
  const struct {
    std::string configuration, job, running, reason;
  } cases[] = {
      {"Solver_LIMIT = 3", R"(ConcurrencyLimits = "other, SOLVER")", "3", "limit solver is 3. 3 in use"},
      {"SOLVER_LIMIT = 1", R"(ConcurrencyLimits = "solver:0.1")", "10", "limit solver is 1. 1 in use"},
      {"SOLVER_LIMIT = 5", R"(ConcurrencyLimits = "solver:2")", "2", "4 in use, and this job needs 2."},
      {"SOLVER_LIMIT = 1", R"(ConcurrencyLimits = "solver:2")", "", "can't start at all"},
      {"SOLVER_LIMIT = two", R"(ConcurrencyLimits = "solver")", "", "not a number"},
      {"CONCURRENCY_LIMIT_DEFAULT = 2", R"(ConcurrencyLimits = "any")", "2", "limit any is 2"},
      {"CONCURRENCY_LIMIT_DEFAULT = 2\nCONCURRENCY_LIMIT_DEFAULT_db = 4", R"(ConcurrencyLimits = "db.a")", "4", "db.a"},
      {"NET_A_LIMIT = 2", R"(ConcurrencyLimits = strcat("net_", TARGET.Net))", "2", "limit net_a is 2"},
      {"MAX_RUNNING_JOBS_PER_USER = 2", in_lab, "2", "jobs for ann is 2 (MAX_RUNNING_JOBS_PER_USER)"},
      {"MAX_RUNNING_JOBS_PER_USER = 2\nMAX_RUNNING_JOBS_PER_USER_ANN = 5", "", "5", "PER_USER_ANN"},
      {"MAX_RUNNING_JOBS_PER_USER = 2\nMAX_RUNNING_JOBS_PER_USER_ann = -1", "", "12", ""},
      {"MAX_RUNNING_CORES_PER_USER = 7", "RequestCpus = 3", "2", "cores for ann is 7"},
      {"MAX_RUNNING_GPUS_PER_USER = 3", "RequestGPUs = 1", "3", "GPUs for ann is 3"},
      {"MAX_RUNNING_GPUS_PER_USER = 0", "", "12", ""},
      {lab + "MAX_RUNNING_JOBS_PER_GROUP_lab = 4", in_lab, "4", "jobs for lab is 4"},
      {lab + "MAX_RUNNING_GPUS_PER_GROUP = 2", in_lab + "RequestGPUs = 2", "1", "GPUs for lab.x is 2"},
      {lab + "MAX_RUNNING_JOBS_PER_GROUP = 2", "", "12", ""},
      {"GROUP_NAMES = lab\nGROUP_QUOTA_lab = 5", in_lab, "5", "GROUP_ACCEPT_SURPLUS"},
  };
  for (const auto& [configuration, job, running, reason] : cases) {
    SCOPED_TRACE(configuration + " / " + job);
    Bench bench(configuration);
    bench.machine("ws", 12, R"(Net = "A")");
    bench.queue("ann@home", job);
    bench.end_each_job();
    EXPECT_EQ(bench.running(), running.empty() ? "" : "ann@home:" + running);
    EXPECT_EQ(bench.releases, 0);
    EXPECT_THAT(bench.reasons("ann@home"), HasSubstr(reason));
    EXPECT_EQ(bench.reasons("ann@home").empty(), reason.empty());
  }
}

TEST(Limits, ALicenceGoesToWhoeverDeservesItEvenOnAnotherMachine) {
  Bench bench("SOLVER_LIMIT = 4");
  bench.machine("ws", 6);
  bench.queue("ann@home", kNeedsSolver);
  bench.queue("ann-plain@home", "JobPrio = -1");
  bench.machine("new", 4, "New = true; Requirements = TARGET.User == \"bob@pool\"");
  bench.queue("bob@away", std::string(kNeedsSolver) + "; Requirements = TARGET.New");
  EXPECT_EQ(bench.recalled(), "ann@home:4");
  bench.end_each_job();
  EXPECT_THAT(bench.running(), HasSubstr("bob@away:4"));
}

TEST(Limits, AChangedLimitTakesEffectAsJobsEnd) {
  Bench bench("SOLVER_LIMIT = 4");
  bench.machine("ws", 8);
  bench.queue("ann@home", kNeedsSolver);
  bench.configure("SOLVER_LIMIT = 1");
  bench.end_each_job();
  EXPECT_EQ(bench.running(), "ann@home:1");
  EXPECT_EQ(bench.releases, 3);
  bench.configure("SOLVER_LIMIT = 6");
  EXPECT_EQ(bench.running(), "ann@home:6");
}

TEST(Limits, ACappedUserIsOwedNothing) {
  Bench bench("MAX_RUNNING_JOBS_PER_USER_bob = 1");
  bench.machine("ws", 8);
  bench.queue("ann@home");
  bench.queue("bob@home");
  bench.end_each_job();
  EXPECT_EQ(bench.running(), "ann@home:7 bob@home:1");
  EXPECT_EQ(bench.releases, 1);
}

TEST(Limits, LimitedJobsMoveToAMachineThatTheyPrefer) {
  Bench bench("SOLVER_LIMIT = 2");
  bench.machine("slow", 4, "Speed = 1");
  bench.queue("ann@home", std::string(kNeedsSolver) + "; Rank = TARGET.Speed");
  EXPECT_EQ(bench.recalled(), "");
  bench.machine("fast", 4, "Speed = 2");
  bench.end_each_job();
  EXPECT_EQ(bench.machines_in_use(), "fast:2");
  EXPECT_EQ(bench.recalled(), "");
}

TEST(Limits, ASubmitHostOutOfSightKeepsItsLicencesUntilItSaysOtherwiseOrItsLeasesEnd) {
  for (const bool returns : {true, false}) {
    Bench bench("SOLVER_LIMIT = 1");
    bench.machine("ws", 4);
    bench.queue("ann@home", kNeedsSolver);
    bench.maker.holdings().host_went("home", bench.now.boot);
    bench.maker.remove_demand("ann@home");
    bench.maker.remove_claim("claim1001@home");
    bench.queue("bob@away", kNeedsSolver);
    bench.pass(kLongestAbsence / 2);
    EXPECT_EQ(bench.running(), "ann@home:1");
    if (returns) bench.maker.holdings().host_came("home", bench.now.boot);
    bench.pass(returns ? kTimeToRepublish : kLongestAbsence / 2);
    EXPECT_THAT(bench.running(), HasSubstr("bob@away:1"));
  }
}

TEST(Limits, ANewNegotiatorWaitsForTheSubmitHostsThatMayHoldLicences) {
  Bench bench("SOLVER_LIMIT = 1");
  bench.maker.holdings().await({"home"}, bench.now.boot);
  bench.machine("ws", 4);
  bench.queue("bob@away", kNeedsSolver);
  bench.queue("cat@away", "RequestCpus = 3");
  EXPECT_EQ(bench.running(), "cat@away:1");
  EXPECT_THAT(bench.reasons("bob@away"), HasSubstr("submit host home"));
  bench.pass(kTimeToReturn);
  EXPECT_EQ(bench.running(), "bob@away:1 cat@away:1");
  EXPECT_THAT(bench.maker.holdings().hosts(), testing::ElementsAre("away"));
}

TEST(Limits, ALicenceIsRecalledWhileASubmitHostIsAwaited) {
  Bench bench("SOLVER_LIMIT = 2");
  bench.machine("ws", 4);
  bench.queue("ann@home", kNeedsSolver);
  bench.maker.holdings().await({"other"}, bench.now.boot);
  bench.queue("bob@away", kNeedsSolver);
  EXPECT_EQ(bench.recalled(), "ann@home:2");
}

TEST(Limits, ASecondSubmitHostsDomainDoesNotDoubleAUsersCap) {
  Bench bench("MAX_RUNNING_JOBS_PER_USER = 2");
  bench.machine("ws", 8);
  bench.queue("ann@home", R"(User = "ann@home")");
  bench.queue("ann@away", R"(User = "ann@away")");
  EXPECT_EQ(bench.running(), "ann@home:2");
}

TEST(Limits, AreSavedUpForAJobThatNeedsSeveralAndThenGoBackToTheOthers) {
  const struct {
    std::string configuration, small, large_name, large;
  } cases[] = {
      {"SOLVER_LIMIT = 4", std::string(kNeedsSolver), "bob@home", R"(ConcurrencyLimits = "solver:3")"},
      {"GROUP_NAMES = lab\nGROUP_QUOTA_lab = 4", R"(AccountingGroup = "lab.ann")", "bob@home",
       R"(AccountingGroup = "lab.bob"; RequestCpus = 3)"},
      {"MAX_RUNNING_CORES_PER_USER = 4", "", "ann-large@home", "JobPrio = 1; RequestCpus = 3"},
  };
  for (const auto& [configuration, small, large_name, large] : cases) {
    SCOPED_TRACE(configuration);
    Bench bench(configuration);
    bench.machine("ws", 16);
    bench.queue("ann@home", small);
    bench.queue(large_name, large);
    bench.end_each_job();
    EXPECT_EQ(bench.releases, 0);
    bench.pass(5min);
    EXPECT_THAT(bench.reasons(large_name), HasSubstr("being saved up for it"));
    EXPECT_THAT(bench.reasons("ann@home"), HasSubstr("being saved up for a larger job"));
    bench.end_each_job();
    EXPECT_THAT(split(bench.running()), testing::UnorderedElementsAre("ann@home:1", large_name + ":1"));
  }
}

TEST(Limits, NothingIsSavedForAJobThatCannotStartOrIsNotNext) {
  for (const char* large : {"RequestCpus = 5; JobPrio = 1", "RequestCpus = 3; JobPrio = 1; Requirements = false",
                            "RequestCpus = 3; JobPrio = -1"}) {
    Bench bench("MAX_RUNNING_CORES_PER_USER = 4");
    bench.machine("ws", 16);
    bench.queue("ann@home");
    bench.queue("ann-large@home", large);
    bench.pass(1h);
    EXPECT_EQ(bench.recalled(), "") << large;
  }
}

TEST(Recalls, InALargePoolWaitForTheRestAfterAReviewAndThenFollow) {
  Bench bench("SOLVER_LIMIT = 6000");
  const classad::ClassAd claim = job::Charge{"ann@pool", "ann@pool", 1, 0, {{"solver", 1}}}.ad();
  for (int each = 0; each <= 6000; ++each) bench.maker.change_claim(fmt::format("claim{}@home", each), {true, claim});
  EXPECT_THAT(bench.maker.negotiate(bench.now).recalled, testing::Optional(testing::SizeIs(6001)));
  bench.maker.remove_claim("claim0@home");
  EXPECT_FALSE(bench.maker.negotiate(bench.now).recalled);
  const Time rested = bench.maker.next_wake().value();
  EXPECT_LT(rested, bench.now.boot + 1s);
  EXPECT_THAT(bench.maker.negotiate({rested, bench.now.wall}).recalled, testing::Optional(testing::IsEmpty()));
}

}  // namespace
}  // namespace gleaner::negotiator
