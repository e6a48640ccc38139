#include "job/line.h"

#include <random>
#include <set>

#include "tests/scheduling/bench.h"

namespace gleaner::negotiator {
namespace {

TEST(Stretches, TellTheJobsInOrderAndAsBrieflyAsCanBe) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto below = [&random](unsigned limit) { return static_cast<std::int32_t>(random() % limit); };
  job::Stretches stretches;
  std::map<job::JobId, job::Position> waiting;
  for (int step = 0; step < 500; ++step) {
    const job::JobId id{1 + below(2), below(12)};
    if (const auto gone = waiting.extract(id)) {
      stretches.remove(gone.mapped().priority, id);
    } else {
      stretches.add(waiting[id] = {below(4) == 0 ? -1 : 0, id.cluster, id});
    }
    std::set<job::Position> want;
    for (const auto& [each, position] : waiting) want.insert(position);
    std::vector<job::Position> told;
    job::Position next;
    for (const job::Stretch& stretch : job::parse_stretches(stretches.text())) {
      ASSERT_NE(stretch.first, next) << stretches.text();
      for (next = stretch.first; next.id.proc < stretch.first.id.proc + stretch.jobs; ++next.id.proc)
        told.push_back(next);
    }
    ASSERT_EQ(told, std::vector(want.begin(), want.end())) << stretches.text();
  }
}

TEST(Stretches, MalformedTextTellsNothing) {
  for (const char* text : {"1:2:3:4", "0:0:0:1:0", "1:0:0:1:0,x", "1:0:0:99999999999:0", "1:0:0:1:0:1"})
    EXPECT_TRUE(job::parse_stretches(text).empty()) << text;
}

TEST(Stretches, OneSubmittersShapesAreServedJobByJob) {
  const struct {
    std::string small, large, want;
  } cases[] = {
      {"1:9:5:1:0,99:0:5:1:1", "2:5:6:2:0,99:-1:6:2:2", "ann-large@home:2 ann-small@home:2"},
      {"1:0:5:1:0,99:0:5:3:0", "99:0:5:2:0", "ann-large@home:3 ann-small@home:1"},
      {"99:0:5:9:0", "99:0:5:10:0", "ann-small@home:4"},
  };
  for (const auto& [small, large, want] : cases) {
    Bench bench;
    bench.queue("ann-small@home", fmt::format(R"(Stretches = "{}")", small));
    bench.queue("ann-large@home", fmt::format(R"(Stretches = "{}")", large));
    bench.machine("ws", 4);
    EXPECT_EQ(bench.running(), want) << small << " " << large;
  }
}

TEST(Stretches, OfSubmittersWhoStandLevelTheFirstToSubmitGoesFirst) {
  Bench bench;
  bench.queue("ann@home", R"(Stretches = "9:7:5:2:0")");
  bench.queue("bob@home", R"(Stretches = "9:0:5:1:0")");
  EXPECT_EQ(places_in_line(bench.maker.view(bench.now)).at("bob@pool").number, 1U);
  bench.machine("ws", 1);
  EXPECT_EQ(bench.running(), "bob@home:1");
}

}  // namespace
}  // namespace gleaner::negotiator
