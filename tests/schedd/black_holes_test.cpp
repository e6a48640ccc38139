#include "schedd/black_holes.h"

#include "tests/support/testing.h"

namespace gleaner::schedd {
namespace {

class Evidence : public testing::Test {
 protected:
  using Outcome = BlackHoles::Outcome;
  static constexpr uid_t kUser = 1000;

  void begin(const std::string& host, const std::string& program = "/sim") {
    holes_.started({kUser, host, job::ClaimId{2}}, program, now_);
  }
  // So many new jobs end in that way. Gives the last one's verdict.
  std::string end(const std::string& host, Outcome outcome, std::size_t count = 1, Duration pause = 60s) {
    std::optional<std::string> verdict;
    for (const BlackHoles::Run run{kUser, host, job::ClaimId{1}}; count > 0; --count) {
      holes_.started(run, "/sim", now_);
      verdict = holes_.ended(run, {outcome, {1, next_proc_++}, "why"}, pause, now_);
    }
    return verdict.value_or("");
  }
  void pass(Duration time) { holes_.advance(now_ += time); }
  bool avoided(const std::string& host) const { return holes_.avoids(kUser, host); }

  BlackHoles holes_;
  Time now_{1h};
  int next_proc_ = 0;
};

TEST_F(Evidence, FailuresInARowKeepOneUserAwayForLongerEachTime) {
  EXPECT_EQ(end("bad", Outcome::failed, kFailuresToAvoid - 1), "");
  end("bad", Outcome::says_nothing);
  EXPECT_EQ(end("bad", Outcome::failed),
            "bad failed to run 3 jobs in a row (job 1.3: why), so it is left alone for 60 s");
  EXPECT_FALSE(holes_.avoids(kUser + 1, "bad"));
  EXPECT_THAT(holes_.take_changed_users(), testing::ElementsAre(kUser));
  for (const int minutes : {1, 2, 4, 8, 16, 32, 32}) {
    EXPECT_EQ(holes_.next_deadline(), now_ + minutes * 1min);
    pass(minutes * 1min - 1s);
    EXPECT_TRUE(avoided("bad"));
    pass(1s);
    EXPECT_FALSE(avoided("bad"));
    end("bad", Outcome::failed);
  }
  end("bad", Outcome::worked);
  EXPECT_THAT(holes_.avoided_by(kUser), testing::IsEmpty());
  EXPECT_EQ(end("bad", Outcome::failed, kFailuresToAvoid - 1), "");
  EXPECT_THAT(end("bad", Outcome::failed), testing::EndsWith(" 60 s"));
}

TEST_F(Evidence, OneJobThatKeepsFailingProvesNothing) {
  for (int run = 0; run < 20; ++run) {
    next_proc_ = 0;
    end("desk", Outcome::failed);
  }
  EXPECT_FALSE(avoided("desk"));
}

TEST_F(Evidence, QuickDeathsCountOnlyWhileTheSameProgramWorksElsewhere) {
  end("old", Outcome::worked);
  pass(kLifeOfASuccess);
  begin("busy", "/other");
  EXPECT_EQ(end("bad", Outcome::died_at_once, 50), "");
  begin("good");
  EXPECT_THAT(end("bad", Outcome::died_at_once), testing::HasSubstr("on bad, while their program works on good"));
}

TEST_F(Evidence, AWorkstationIsPardonedWhenTheProgramDiesElsewhereToo) {
  end("second", Outcome::worked);
  end("first", Outcome::died_at_once, kQuickDeathsToAvoid - 1);
  EXPECT_FALSE(avoided("first"));
  end("first", Outcome::died_at_once);
  EXPECT_TRUE(avoided("first"));
  end("second", Outcome::died_at_once, 50);
  EXPECT_THAT(holes_.avoided_by(kUser), testing::IsEmpty());
}

TEST_F(Evidence, APauseOfZeroAvoidsNothing) {
  end("bad", Outcome::failed, 50, 0s);
  EXPECT_FALSE(avoided("bad"));
}

}  // namespace
}  // namespace gleaner::schedd
