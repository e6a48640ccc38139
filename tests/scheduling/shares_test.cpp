#include "negotiator/accounts.h"
#include "tests/scheduling/bench.h"

namespace gleaner::negotiator {
namespace {

using testing::HasSubstr;

Status edit(Bench& bench, pb::EditAccount::Action action, const std::string& submitter, double value = 0) {
  pb::EditAccount request;
  request.set_action(action);
  request.set_submitter(submitter);
  request.set_value(value);
  TRY(edit_account(request, bench.maker.shares()));
  bench.maker.reconsider_all();
  bench.settle();
  return {};
}

TEST(Priority, MovesHalfWayToTheCoresInUseInEachHalfLife) {
  Usage usage;
  usage.set_half_life(1h);
  usage.add_cores("ann", 8);
  usage.advance({Time(), 100});
  usage.advance({Time(1h), 3700});
  EXPECT_DOUBLE_EQ(usage.account("ann").priority, 4.25);
  usage.add_cores("ann", -8);
  usage.advance({Time(1h), 3700});
  usage.advance({Time(2h), 7300});
  EXPECT_EQ(usage.account("ann"), (Account{2.125, 8 * 3600, 100, 3700}));
  usage.advance({Time(100h), 0});
  EXPECT_EQ(usage.account("ann").priority, kBestPriority);
}

TEST(Priority, IsStoredAndDecaysWhileTheNegotiatorIsDown) {
  Usage before, after;
  Holdings holdings;
  before.set("ann@pool", {8, 99, 1, 2, 5.0, 7, 3});
  restore_usage(stored_usage(before, holdings, 1000), after, holdings, {Time(5s), 1000 + 86400});
  EXPECT_EQ(after.account("ann@pool"), (Account{4, 99, 1, 2, 5.0, 7, 3}));
}

TEST(Priority, MadeUpNamesCannotFillTheLedgerOrPushOutHeavyUsers) {
  Usage usage;
  usage.set("heavy", {.priority = 50});
  usage.set("favoured", {.factor = 1});
  for (std::size_t each = 0; each < kMaxAccounts; ++each) usage.set(std::to_string(each), {});
  usage.advance({});
  EXPECT_LT(usage.accounts().size(), kMaxAccounts);
  EXPECT_TRUE(usage.knows("heavy") && usage.knows("favoured"));
}

TEST(FairShare, AClaimIsNotRecalledWhileNobodyIsOwedAnything) {
  Bench bench;
  bench.queue("ann@home");
  bench.queue("bob@away");
  bench.queue("cat@home", "Requirements = false");
  bench.queue("dan@home", "RequestCpus = 64");
  bench.machine("ws", 8);
  for (int turn = 0; turn < 10; ++turn) bench.end_each_job(1h);
  EXPECT_EQ(bench.running(), "ann@home:4 bob@away:4");
  EXPECT_EQ(bench.releases, 0);
}

TEST(FairShare, ALoneSubmitterCausesNoWakeUps) {
  Bench bench("HOLD_ROOM = false");
  bench.queue("ann@home");
  bench.machine("ws", 8);
  EXPECT_EQ(bench.maker.next_wake(), std::nullopt);
}

TEST(FairShare, ALatecomerOnAnotherHostGetsEachFreedCoreThatItCanUseUntilItIsLevel) {
  Bench bench;
  bench.queue("ann@home");
  bench.machine("old", 2, "Old = true");
  bench.machine("ws", 6);
  bench.queue("bob@away", "Requirements = TARGET.Old =!= true");
  EXPECT_EQ(bench.recalled(), "ann@home:6");
  bench.end_each_job();
  EXPECT_EQ(bench.running(), "ann@home:4 bob@away:4");
  EXPECT_EQ(bench.recalled(), "");
  EXPECT_EQ(bench.releases, 4);
}

TEST(FairShare, PastUsageCountsAndThenFades) {
  Bench bench("PRIORITY_HALFLIFE = 1h");
  bench.queue("ann@home");
  bench.machine("ws", 10);
  bench.pass(10h);
  bench.queue("bob@home");
  bench.end_each_job();
  EXPECT_EQ(bench.running(), "bob@home:10");
  for (int turn = 0; turn < 100; ++turn) bench.end_each_job(1min);
  EXPECT_EQ(bench.running(), "ann@home:5 bob@home:5");
}

TEST(FairShare, CoresGoInverselyAsEffectivePriorityAndNiceJobsGetWhatIsLeft) {
  Bench bench;
  ASSERT_OK(edit(bench, pb::EditAccount::SET_FACTOR, "bob@pool", 3000));
  bench.queue_in("nice-user", "cat");
  bench.queue("ann@home", "Requirements = TARGET.Old =!= true");
  bench.queue("bob@home", "Requirements = TARGET.Old =!= true");
  bench.machine("ws", 12);
  bench.machine("old", 1, "Old = true");
  EXPECT_EQ(bench.running(), "ann@home:9 bob@home:3 cat@home:1");
}

TEST(FairShare, OneUsersJobPriorityHoldsAcrossSubmitHosts) {
  Bench bench;
  bench.queue("ann@home", "JobPrio = 1");
  bench.machine("ws", 2);
  bench.queue("ann@away");
  EXPECT_EQ(bench.recalled(), "");
  bench.queue("ann@away", "JobPrio = 2");
  bench.end_each_job();
  EXPECT_EQ(bench.running(), "ann@away:2");
}

TEST(FairShare, FloorsAndCeilingsBoundAShare) {
  Bench bench;
  bench.queue("ann@home");
  bench.queue("bob@home");
  bench.machine("ws", 8);
  ASSERT_OK(edit(bench, pb::EditAccount::SET_FLOOR, "bob@pool", 7));
  bench.end_each_job();
  EXPECT_EQ(bench.running(), "ann@home:1 bob@home:7");
  ASSERT_OK(edit(bench, pb::EditAccount::SET_CEILING, "bob@pool", 2));
  bench.end_each_job();
  EXPECT_EQ(bench.running(), "ann@home:6 bob@home:2");
  EXPECT_THAT(bench.reasons("bob@home"), HasSubstr("-setceiling"));
}

TEST(FairShare, AnImpossibleEditIsRefused) {
  Bench bench;
  EXPECT_FALSE(edit(bench, pb::EditAccount::SET_FACTOR, "ann@pool", 0));
  EXPECT_FALSE(edit(bench, pb::EditAccount::SET_FACTOR, "ann@pool", NAN));
  EXPECT_FALSE(edit(bench, pb::EditAccount::SET_CEILING, "ann@pool", 1.5));
  EXPECT_FALSE(edit(bench, pb::EditAccount::SET_FACTOR, "ann", 5));
  EXPECT_FALSE(edit(bench, pb::EditAccount::RESET_USAGE, "ann@pool"));
  EXPECT_TRUE(bench.maker.shares().usage().empty());
}

TEST(FairShare, WhatAWorkstationSaysChargesNobody) {
  Bench bench;
  bench.maker.change_slot("slot1@liar", {true, *classad::parse_ad(R"([State = "Claimed"; RemoteUser = "ann@pool";
                                                                      Cpus = 1000000])")});
  bench.pass(24h);
  EXPECT_EQ(bench.maker.shares().effective_priority("ann@pool"), 500);
  EXPECT_EQ(bench.maker.shares().tally().of_user("ann@pool").cores, 0);
}

TEST(GroupQuotas, DivideThePool) {
  const std::string tree =
      "GROUP_NAMES = a, a.x, a.y, b\nGROUP_QUOTA_DYNAMIC_a = 0.75\nGROUP_QUOTA_DYNAMIC_b = 0.25\n"
      "GROUP_QUOTA_a.x = 6\nGROUP_QUOTA_DYNAMIC_a.y = 1\n";
  const std::string surplus = tree + "GROUP_ACCEPT_SURPLUS = true\n";
  const struct {
    std::string configuration;
    std::vector<std::string> groups;  // Of ann, bob and cat.
    std::string want;
  } cases[] = {
      {tree, {"a.x", "A.Y", "b"}, "ann@home:6 bob@home:12 cat@home:6"},
      {tree, {"a.x", "a.x"}, "ann@home:3 bob@home:3"},
      {tree, {"a.x", "unlisted"}, "ann@home:6 bob@home:18"},
      {surplus, {"a.x", "b"}, "ann@home:18 bob@home:6"},
      {surplus, {"a.x", "a.y"}, "ann@home:8 bob@home:16"},
      {surplus, {"b", "unlisted"}, "ann@home:24"},
      {surplus + "GROUP_ACCEPT_SURPLUS_a = false", {"a.x"}, "ann@home:18"},
      {"GROUP_NAMES = a, b\nGROUP_QUOTA_a = 200\nGROUP_QUOTA_b = 100", {"a", "b"}, "ann@home:16 bob@home:8"},
      {"GROUP_NAMES = a\nGROUP_QUOTA_a = 4\nGROUP_ACCEPT_SURPLUS = true", {"a", "nice-user"}, "ann@home:24"},
  };
  for (const auto& [configuration, groups, want] : cases) {
    for (const bool all_at_once : {true, false}) {
      Bench bench(configuration);
      if (!all_at_once) bench.machine("ws", 24);
      for (std::size_t each = groups.size(); each-- > 0;)
        bench.queue_in(groups[each], std::array{"ann", "bob", "cat"}[each]);
      if (all_at_once) bench.machine("ws", 24);
      bench.end_each_job();
      EXPECT_EQ(bench.running(), want) << configuration << join(groups, " ");
      EXPECT_EQ(bench.recalled(), "");
    }
  }
}

TEST(GroupQuotas, AMistakeInTheConfigurationIsNamed) {
  const std::pair<const char*, const char*> cases[] = {
      {"GROUP_NAMES = a.x", "has no parent"},
      {"GROUP_NAMES = a@b", "can't name a group"},
      {"GROUP_NAMES = a\nGROUP_QUOTA_DYNAMIC_a = 50", "out of range"},
      {"GROUP_NAMES = a\nGROUP_QUOTA_DYNAMIC_a = 0.5\nGROUP_QUOTA_a = 5", "too"},
      {"PRIORITY_HALFLIFE = 0", "out of range"},
      {"MAX_RUNNING_JOBS_PER_USER_ann = -2", "negative"},
  };
  for (const auto& [configuration, want] : cases) {
    const Result<Settings> settings = Bench::settings_of(configuration);
    ASSERT_FALSE(settings) << configuration;
    EXPECT_THAT(settings.error().cause, HasSubstr(want));
  }
}

}  // namespace
}  // namespace gleaner::negotiator
