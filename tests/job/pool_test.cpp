// condor_submit and `gleaner run` against a real pool.
#include "tests/pool/harness/pool.h"

#include <csignal>

namespace gleaner::job {
namespace {

using test::must;
using ::testing::HasSubstr;

TEST(SubmitOnPool, QueuesAllJobsOrNone) {
  const test::Pool pool;
  pool.write("in.0", "");
  const std::string description = "executable = /bin/cat\nhold = true\ninput = in.$(Process)\nqueue 2\n";
  const Captured refused = pool.run({"condor_submit"}, description);
  EXPECT_EQ(refused.exit.code, 1);
  EXPECT_THAT(refused.err, HasSubstr("in.1: No such file"));
  EXPECT_EQ(pool.output({"condor_q", "-af", "ProcId"}), "");

  pool.write("in.1", "");
  const Captured queued = pool.run({"condor_submit"}, description);
  EXPECT_THAT(queued.out,
              ::testing::MatchesRegex("Submitting job.s.\\.\\.\n2 job.s. submitted to cluster [0-9]+\\.\n"));
  EXPECT_EQ(queued.err, "");
  EXPECT_EQ(pool.output({"condor_q", "-af", "In", "JobStatus"}), "in.0 5\nin.1 5");
}

TEST(SubmitOnPool, WarnsOfWhatNoMachineCanMeetButQueuesIt) {
  const test::Pool pool;
  const Captured large =
      pool.run({"condor_submit", "-terse"}, "executable = /bin/true\nqueue request_memory in (1GB 1TB)\n");
  EXPECT_EQ(large.out, "1.0 - 1.1\n");
  EXPECT_THAT(large.err, HasSubstr("RequestMemory is 1048576"));
  EXPECT_THAT(pool.run({"condor_submit"}, "executable = /bin/true\nrequirements = Memroy > 1\nqueue\n").err,
              HasSubstr("did you mean Memory?"));
}

TEST(Run, PassesOnArgumentsStreamsFilesAndStatus) {
  const test::Pool pool;
  pool.script("show", R"(printf '%s|' "$@"; cat - data >&2; echo made > made; exit 3)");
  pool.write("in", "in ");
  pool.write("data", "data");
  const Captured ran =
      pool.run({"gleaner", "run", "-input", "in", "-transfer", "data", "-append", "should_transfer_files = yes", "--",
                "./show", "a b", "", "'\"\n", "$(Step)", "$$(Cpus)"});
  EXPECT_EQ(ran.exit, (Exit{.code = 3}));
  EXPECT_EQ(ran.out, "a b||'\"\n|$(Step)|$$(Cpus)|");
  EXPECT_EQ(ran.err, "in data");
  EXPECT_EQ(pool.read("made"), "made\n");

  EXPECT_EQ(pool.run({"gleaner", "run", "sh", "-c", "kill -9 $$"}).exit, (Exit{.code = 128 + SIGKILL}));
  EXPECT_EQ(pool.run({"gleaner", "run", "no-such-command"}).exit, (Exit{.code = 127}));
  const Captured held = pool.run({"gleaner", "run", "-append", "on_exit_hold = true", "true"});
  EXPECT_EQ(held.exit, (Exit{.code = 125}));
  EXPECT_THAT(held.err, HasSubstr("OnExitHold"));
  EXPECT_TRUE(pool.prints({"condor_q", "-af", "ClusterId"}, ""));
}

TEST(Run, StreamsOutputAndRemovesItsJobWhenInterrupted) {
  const test::Pool pool;
  const Fd out = must(open_file(pool.write("out", ""), O_WRONLY));
  Command command = pool.command(
      {"gleaner", "run", "-append", "should_transfer_files = yes", "sh", "-c", "echo early; exec sleep 1000"});
  command.fds = {{1, out.get()}};
  Child child = must(spawn(command));
  ASSERT_TRUE(pool.holds("out", "early\n"));
  child.signal(SIGINT);
  EXPECT_EQ(child.wait_for(1min), (Exit{.code = 128 + SIGINT}));
  EXPECT_TRUE(pool.prints({"condor_history", "-af", "JobStatus"}, "3"));
}

}  // namespace
}  // namespace gleaner::job
