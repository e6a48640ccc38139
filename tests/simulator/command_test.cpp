// `gleaner simulate`, as an administrator runs it.
#include <nlohmann/json.hpp>

#include "tests/pool/harness/pool.h"

namespace gleaner::simulator {
namespace {

using testing::HasSubstr;

Captured gleaner_simulate(test::Words words) {
  words.insert(words.begin(), {test::bin_dir() + "/gleaner", "simulate"});
  return test::run_checked({.argv = std::move(words)});
}

TEST(SimulateCommand, ReportsAndDraws) {
  const test::TempDir dir;
  const std::string study =
      dir.write("my study.sim",
                "[machines node]\ncpus = $(cpus:1)\n[jobs Zoé & <\xff>]\nuser = zoe\nruntime = 1h\nbacklog = 1\n");
  const Captured run = gleaner_simulate(
      {study, "cpus=2", "-duration", "10h", "-json", "-plot", dir / "use.svg", "-set", "START = ClockMin >= 6 * 60"});
  ASSERT_TRUE(run.exit.success()) << run.err;
  EXPECT_EQ(run.err, "");
  const auto hours = nlohmann::json::parse(run.out).at("core_hours");
  EXPECT_EQ(hours.at("all"), 20);
  EXPECT_NEAR(hours.at("offered"), 8, 0.001);
  EXPECT_NEAR(hours.at("kept"), 6, 0.001);

  const std::string picture = dir.read("use.svg");
  EXPECT_THAT(picture, HasSubstr(">my study.sim cpus=2<"));
  EXPECT_THAT(picture, HasSubstr(">Zo&#233; &#38; &#60;&#65533;&#62;<"));
  // Kept work rises to the top of its panel at 6:00, which is 60% of the way along, and falls at 9:00.
  EXPECT_THAT(picture, testing::ContainsRegex(R"(#0072b2" d="M64 208V208H49[46].*V68H71[02].*V208H784V208z")"));
}

TEST(SimulateCommand, SaysWhatIsWrongBeforeItBegins) {
  const test::TempDir dir;
  const std::string study = dir.write("a.sim", "[machines node]\n[jobs ada]\nruntime = 1h\n");
  const std::pair<test::Words, std::string> cases[] = {
      {{}, "it takes one study"},
      {{dir / "none.sim"}, "none.sim"},
      {{study, "-seed", "x"}, "the command line: error: seed = x"},
      {{study, "-config", dir.write("pool.conf", "\nSTART = (\n")}, "pool.conf:2: error: START"},
      {{study, "-plot", dir / "none/use.svg"}, "none/use.svg"},
  };
  for (const auto& [words, complaint] : cases) {
    const Captured run = gleaner_simulate(words);
    EXPECT_EQ(run.exit.code, 1) << complaint;
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(run.err, HasSubstr(complaint));
  }
}

TEST(SimulateCommand, ReplaysARealPoolsHistory) {
  const test::Pool pool;
  pool.submit("executable = /bin/true\nlog = job.log\nqueue 3\n");
  ASSERT_TRUE(pool.finishes("job.log"));
  ASSERT_TRUE(pool.prints({"condor_history", "-af", "JobStatus"}, "4\n4\n4"));
  pool.write("old.ads", pool.output({"condor_history", "-long"}));
  for (const std::string source : {"[history]", "[history old.ads]"}) {
    pool.write("replay.sim", "[machines node]\n" + source);
    const auto report = nlohmann::json::parse(pool.output({"gleaner", "simulate", "replay.sim", "-json"}));
    EXPECT_EQ(report.at("jobs").at(pool.user().name).at("finished"), 3) << source;
  }
}

}  // namespace
}  // namespace gleaner::simulator
