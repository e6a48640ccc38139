#include "wire/patience.h"

#include "tests/support/testing.h"
#include "wire/link.h"
#include "wire/sockets.h"

namespace gleaner::wire {
namespace {

TEST(Patience, LeavesTimeToDialAgainWithinAnyUsualLease) {
  for (const Duration lease : {6s, 20s, 120s, 2400s}) {
    const Patience patience = Patience::within(lease);
    EXPECT_LT(patience.silence() + patience.longest_pause() + patience.for_connecting(), lease * 3 / 4);
  }
  EXPECT_EQ(Patience::within(2400s), Patience());
  EXPECT_EQ(Patience(0s).silence(), Patience::kShortest);
}

TEST(Patience, APeerKeepsToOursAndNoticesOurSilenceAsSoon) {
  auto ends = test::must(local_stream_pair());
  Loop ours;
  Loop theirs;
  Link hasty(ours, local_stream(std::move(ends.first)), {}, Link::Pings::yes);
  hasty.set_patience(Patience(Patience::kShortest));
  Diagnostic why;
  const Link calm(theirs, local_stream(std::move(ends.second)),
                  {.closed = [&](const Diagnostic& cause) { why = cause; }}, Link::Pings::yes);
  const auto turn = [](Loop& loop) {
    loop.post([&loop] { loop.post([&loop] { loop.stop(); }); });
    loop.run();
  };
  ASSERT_TRUE(test::eventually([&] {
    turn(ours);
    turn(theirs);
    return calm.patience() == hasty.patience();
  }));
  const auto noticed = [&] {
    turn(theirs);
    return why.code == ETIMEDOUT;
  };
  EXPECT_TRUE(test::eventually(noticed, 60s));  // Less than its own patience.
}

}  // namespace
}  // namespace gleaner::wire
