// Caps on queued jobs, and whose share a job may use.
#include "tests/schedd/test_schedd.h"

namespace gleaner::schedd {
namespace {

std::string in_account(const std::string& account) { return "AccountingGroup = \"" + account + "\"\n"; }

template <class T>
std::string objection_in(const Result<T>& result) {
  return result ? "" : result.error().cause;
}

TEST(QueuedCaps, CountJobsAsTheyComeMoveAndLeaveAlsoAfterARestart) {
  TestSchedd schedd("GROUP_NAMES = lab, LAB, lab.x\nMAX_JOBS_PER_GROUP_lab = 2\nMAX_JOBS_PER_OWNER = 4");
  schedd.submit(in_account("Lab.x.alice") + "JobMaterializeLimit = 1", 2);
  schedd.submit();
  for (int life = 0; life < 2; ++life) {
    EXPECT_THAT(objection_in(schedd.try_submit("", {in_account("lab.bob")}, kBob)), testing::HasSubstr("it has 2"));
    EXPECT_THAT(objection_in(schedd.try_submit("", {"", ""})), testing::HasSubstr("user alice may have 4"));
    EXPECT_THAT(objection_in(schedd.act(pb::Act::EDIT, {2, 0}, kAlice, in_account("lab.alice"))),
                testing::HasSubstr("group lab may have 2"));
    schedd.restart();
  }
  ASSERT_OK(schedd.act(pb::Act::EDIT, {1, 0}, kAlice, in_account("lab.alice")));
  ASSERT_OK(schedd.act(pb::Act::EDIT, {1, 0}, kAlice, in_account("laboratory.alice")));
  ASSERT_OK(schedd.act(pb::Act::EDIT, {2, 0}, kAlice, in_account("lab.alice")));
  EXPECT_FALSE(schedd.try_submit(in_account("lab.bob"), {""}, kBob));
  ASSERT_OK(schedd.act(pb::Act::REMOVE, {2, 0}));
  schedd.turn();
  ASSERT_OK(schedd.try_submit(in_account("lab.alice"), {""}));
}

TEST(Accounts, AnExpressionIsEvaluatedOnce) {
  TestSchedd schedd("GROUP_NAMES = g1\nMAX_JOBS_PER_GROUP = 1");
  const std::string computed = "AccountingGroup = strcat(\"g\", ProcId, \".\", Owner)";
  schedd.submit(computed, 2);
  EXPECT_EQ(*schedd.job({1, 0}).ad.find("AccountingGroup"), classad::Expr::of("g0.alice"));
  EXPECT_EQ(*schedd.job({1, 1}).ad.find("AccountingGroup"), classad::Expr::of("g1.alice"));
  EXPECT_FALSE(schedd.try_submit("", {"", computed}));
  EXPECT_THAT(objection_in(schedd.act(pb::Act::EDIT, {1, 0}, kAlice, computed)), testing::HasSubstr("a string"));
}

TEST(Accounts, APoolCanSayWhoMayUseWhich) {
  const std::string members = "GROUP_NAMES = a, a.x, a.y, b\nGROUP_MEMBERS_a = bob\nGROUP_MEMBERS_a.y = alice\n";
  const std::string strict = members + "ALLOW_ANY_ACCOUNTING_NAME = false";
  const struct {
    std::string configuration, account, objection;
  } cases[] = {
      {members, "b.bob", ""},
      {members, "a.y.alice", ""},
      {members, "A.x.alice", "not a member of the group a"},
      {members, "a@elsewhere", "not a member"},
      {strict, "alice", ""},
      {strict, "b.alice", ""},
      {strict, "nice-user.alice", ""},
      {strict, "bob", "only to their own name"},
      {strict, "b.bob", "only to their own name"},
      {strict, "B.alice", "no accounting group"},
      {strict, "b.fresh.alice", "no accounting group"},
  };
  for (const auto& [configuration, account, objection] : cases) {
    SCOPED_TRACE(account);
    TestSchedd schedd(configuration);
    test::must(schedd.try_submit("", {""}));
    for (const std::string& said : {objection_in(schedd.try_submit("", {"", in_account(account)})),
                                    objection_in(schedd.act(pb::Act::EDIT, {1, 0}, kAlice, in_account(account)))}) {
      EXPECT_THAT(said, testing::HasSubstr(objection));
      EXPECT_EQ(said.empty(), objection.empty());
    }
    ASSERT_OK(schedd.act(pb::Act::EDIT, {1, 0}, {0, "root"}, in_account(account)));
  }
}

}  // namespace
}  // namespace gleaner::schedd
