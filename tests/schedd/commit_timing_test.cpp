#include "schedd/commit_timing.h"

#include <gtest/gtest.h>

namespace gleaner::schedd {
namespace {

constexpr Time kSomeTime = Time() + 1h;

TEST(CommitTiming, AChangeThatHoldsUpNothingWaitsBrieflyForOneThatDoes) {
  CommitTiming timing;
  EXPECT_EQ(timing.due(kSomeTime, false, 1), kSomeTime + CommitTiming::kWaitForCompany);
  EXPECT_EQ(timing.due(kSomeTime + 1ms, false, 1), kSomeTime + CommitTiming::kWaitForCompany);
  EXPECT_EQ(timing.due(kSomeTime + 2ms, true, 1), kSomeTime + 2ms);
  timing.released();
  EXPECT_EQ(timing.due(kSomeTime + 1s, false, 1), kSomeTime + 1s + CommitTiming::kWaitForCompany);
}

TEST(CommitTiming, AStreamIsSpacedOutUnlessAToolOrMostSlotsWait) {
  CommitTiming timing;
  for (int commit = 0; commit < CommitTiming::kBurst; ++commit) {
    EXPECT_EQ(timing.due(kSomeTime, true, 3), kSomeTime);
    timing.committing(kSomeTime);
  }
  const Time paced = kSomeTime + CommitTiming::kGapInAStream;
  timing.slot_waits();
  EXPECT_EQ(timing.due(kSomeTime, true, 3), paced);
  timing.slot_waits();
  EXPECT_EQ(timing.due(kSomeTime, true, 3), kSomeTime);
  timing.released();
  EXPECT_EQ(timing.due(kSomeTime, true, 3), paced);
  timing.tool_waits();
  EXPECT_EQ(timing.due(kSomeTime, true, 3), kSomeTime);
}

}  // namespace
}  // namespace gleaner::schedd
