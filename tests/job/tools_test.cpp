// condor_submit and condor_wait as programs, in all that needs no daemon.
#include "base/files.h"
#include "base/process.h"
#include "job/events.h"
#include "tests/support/testing.h"

namespace gleaner::job {
namespace {

using test::must;
using ::testing::HasSubstr;
using ::testing::Not;

class Tools : public ::testing::Test {
 protected:
  Command command(std::vector<std::string> words) const {
    words.insert(words.begin(), test::bin_dir() + "/gleaner");
    const std::string config = dir_.write("config", "LOCAL_DIR = " + dir_.path() + "\n");
    return {.argv = std::move(words), .environment = {{"CONDOR_CONFIG=" + config}}, .dir = dir_.path()};
  }
  Captured run(std::vector<std::string> words, std::string_view input = {}) const {
    return must(capture(command(std::move(words)), 2min, input));
  }

  test::TempDir dir_;
};

std::string submitted(JobId id) { return submit_event(id, 0, {}, "h:1"); }
std::string terminated(JobId id) { return terminated_event(id, 0, {}, {}); }

TEST_F(Tools, DryRunWritesAdsAndTouchesNothing) {
  dir_.write("a.sub", "executable = /bin/sh\narguments = $(word) $(Item)\nlog = log\ninput = absent\n");
  const Captured dry = run({"submit", "-dry-run:cluster=9", "ads", "word=hi", "a.sub", "-batch-name", "my run", "-a",
                            "priority = 2", "-queue", "in", "x", "y"});
  EXPECT_EQ(dry.out, "Dry-Run job(s)..\n2 job(s) dry-run to cluster 9.\n");
  EXPECT_EQ(dry.err, "");
  for (const char* line :
       {"Args = \"hi x\"\n", "JobBatchName = \"my run\"\n", "JobPrio = 2\n", "\n\nArgs = \"hi y\"\nProcId = 1\n\n"}) {
    EXPECT_THAT(dir_.read("ads"), HasSubstr(line));
  }
  EXPECT_EQ(dir_.read("log"), "<missing>");
  EXPECT_EQ(run({"submit", "--terse", "-dry-run", "ads"}, "executable = /bin/sh\nqueue 3").out, "1.0 - 1.2\n");
}

TEST_F(Tools, ARefusalStartsWithErrorAndGivesThePlace) {
  dir_.write("bad.sub", "\nexecutable = nope\nqueue\n");
  const Captured bad = run({"submit", "-dry-run", "ads", "bad.sub"});
  EXPECT_EQ(bad.exit.code, 1);
  EXPECT_THAT(bad.err, ::testing::StartsWith("\nERROR: Executable file nope does not exist\n  at: bad.sub:2\n  fix: "));
  EXPECT_THAT(run({"submit"}, "executable = /bin/sh\nqueue").err, HasSubstr("ERROR: no schedd is running here"));
}

TEST_F(Tools, WaitDecidesFromTheLog) {
  dir_.write("log", submitted({1, 0}) + submitted({1, 1}) + terminated({1, 0}) + submitted({2, 0}) +
                        aborted_event({2, 0}, 0, {}) + cluster_submit_event(3, 0, "h:1") + submitted({3, 0}) +
                        terminated({3, 0}));
  const struct {
    std::vector<std::string> words;
    int status;
    const char* said;
  } cases[] = {
      {{"log"}, 1, "Time expired.\n"},
      {{"log", "1"}, 1, "Time expired.\n"},
      {{"log", "1.0"}, 0, "All jobs done.\n"},
      {{"-status", "log", "2"}, 0, "2.0.0 submitted\n2.0.0 aborted\nAll jobs done.\n"},
      {{"-echo", "log", "2"}, 0, "Job was aborted.\n...\n"},
      {{"log", "3"}, 1, "Time expired.\n"},
      {{"log", "3.0"}, 0, "All jobs done.\n"},
      {{"log", "3.1"}, 1, "Time expired.\n"},
      {{"-num", "3", "log"}, 0, "(3) done.\n"},
      {{"-num", "4", "log"}, 1, "Time expired.\n"},
      {{"log", "4"}, 1, "does not mention that job"},
      {{"config"}, 1, "lines that are not events"},
      {{"absent"}, 1, "No such file"},
      {{"log", "one"}, 1, "is not a job's id"},
  };
  for (const auto& c : cases) {
    std::vector<std::string> words{"wait", "-wait", "0"};
    words.insert(words.end(), c.words.begin(), c.words.end());
    const Captured waited = run(words);
    EXPECT_EQ(waited.exit, (Exit{.code = c.status})) << c.said;
    EXPECT_THAT(waited.out + waited.err, HasSubstr(c.said));
  }
}

TEST_F(Tools, WaitFollowsALogThatGrowsAndIsReplaced) {
  const std::string ending = terminated({1, 0});
  const Fd log = must(
      open_file(dir_.write("log", submitted({1, 0}) + submitted({1, 1}) + ending.substr(0, 70)), O_WRONLY | O_APPEND));
  const Fd out = must(open_file(dir_ / "out", O_WRONLY | O_CREAT));
  Command waiting = command({"wait", "-status", "log"});
  waiting.fds = {{1, out.get()}};
  Child child = must(spawn(waiting));
  const auto has_said = [&](const char* text) {
    return test::eventually([&] { return dir_.read("out").find(text) != std::string::npos; });
  };
  ASSERT_TRUE(has_said("1.1.0 submitted"));
  EXPECT_THAT(dir_.read("out"), Not(HasSubstr("completed")));
  ASSERT_OK(write_all(log.get(), ending.substr(70)));
  ASSERT_TRUE(has_said("1.0.0 completed"));
  ASSERT_OK(replace_file_durably(dir_ / "log", terminated({1, 1})));
  EXPECT_EQ(child.wait_for(1min), Exit{});
}

}  // namespace
}  // namespace gleaner::job
