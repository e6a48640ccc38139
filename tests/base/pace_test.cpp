#include "base/pace.h"

#include <gtest/gtest.h>

namespace gleaner {
namespace {

TEST(Pace, LetsABurstGoAndThenSpacesTheRest) {
  Pace pace(10ms, 3);
  Time now = Time() + 1h;
  for (int round = 0; round < 2; ++round, now += 1h) {
    for (int event = 0; event < 3; ++event) {
      EXPECT_LE(pace.next_allowed(), now);
      pace.note(now);
    }
    EXPECT_EQ(pace.next_allowed(), now + 10ms);
  }
}

TEST(Pace, EventsThatWentEarlyDelayTheNextByOneGapAtMost) {
  Pace pace(10ms, 3);
  const Time now = Time() + 1h;
  for (int event = 0; event < 100; ++event) pace.note(now);
  EXPECT_EQ(pace.next_allowed(), now + 10ms);
}

}  // namespace
}  // namespace gleaner
