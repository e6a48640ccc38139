// The tools against real daemons. tests/tools has their layouts and wording.
#include "tests/pool/harness/pool.h"

namespace gleaner::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view kNeverRuns = "executable = /bin/true\nrequirements = false\n";

// A command with its exit status, and part of what it says on the stream that goes with that.
struct Step {
  Words words;
  int status;
  std::string says;
};

void expect_steps(const Pool& pool, const std::vector<Step>& steps) {
  for (const Step& step : steps) {
    const Captured got = pool.run(step.words);
    EXPECT_EQ(got.exit.shell_status(), step.status) << ::testing::PrintToString(step.words) << got.err;
    EXPECT_THAT(step.status == 0 ? got.out : got.err, HasSubstr(step.says)) << ::testing::PrintToString(step.words);
  }
}

TEST(Tools, ChangeTheJobsThatAreChosen) {
  const Pool pool;
  pool.submit(std::string(kNeverRuns) + "queue 4");
  pool.submit(std::string(kNeverRuns) + "queue 2");
  expect_steps(
      pool,
      {
          {{"condor_hold", "1.1", "-reason", "wet", "-subcode", "7"}, 0, "Job 1.1 held\n"},
          {{"condor_q", "-hold", "-af:j", "HoldReasonSubCode", "HoldReason"}, 0, "1.1 7 wet"},
          {{"condor_hold", "1.1"}, 1, "\nJob 1.1 already held\n"},
          {{"condor_release", "1.1", "1.2"}, 1, "\nJob 1.2 not held to be released\n"},
          {{"condor_hold", "2", "-constraint", "ProcId == 1"}, 0, "in cluster 2 matching constraint (ProcId == 1)"},
          {{"condor_q", "-format", "%d", "JobStatus"}, 0, "111115"},
          {{"condor_vacate_job", "1.0"}, 1, "Job 1.0 not running to be vacated"},
          {{"condor_prio", "-p", "5", "1"}, 0, ""},
          {{"condor_prio", "-7", "1.3"}, 0, ""},
          {{"condor_qedit", "1.3", "Label", "\"x\"", "Twice=JobPrio*2"}, 0, "Set attribute \"Twice\" for 1 matching"},
          {{"condor_q", "1.3", "-af", "Label", "Twice"}, 0, "x -4\n"},
          {{"condor_qedit", "1.3", "Owner", "\"root\""}, 1, "Owner can't be changed"},
          {{"condor_rm", "9"}, 1, "Couldn't find/remove all jobs in cluster 9"},
          {{"condor_rm", "-name", "elsewhere", "1"}, 1, "no submit host named elsewhere"},
          {{"condor_q", "-global", "-name", "localhost", "-pool", "localhost", "-totals"}, 0, "query: 6 jobs;"},
          {{"condor_rm", "1.0", "1.2"}, 0, "Job 1.0 marked for removal\nJob 1.2 marked for removal\n"},
          {{"condor_rm", "-forcex", "1.0"}, 0, "Job 1.0 removed locally"},
      });
  ASSERT_TRUE(pool.prints({"condor_history", "-af", "ProcId"}, "2\n0"));
  EXPECT_EQ(pool.output({"condor_history", "-forwards", "-match", "1", "-af", "ProcId"}), "0");
  EXPECT_EQ(pool.output({"condor_history", "-since", "1.0", "-af", "ProcId"}), "2");
  EXPECT_THAT(pool.output({"condor_q"}), ContainsRegex("ID: 1 .* 2 +_ +2 +_ +4 1\\.1-3"));
}

TEST(Tools, ExplainWhyAJobWaits) {
  const Pool pool({.cpus = 1});
  const Captured greedy = pool.run({"condor_submit"}, "executable = /bin/true\nrequest_memory = 1 TB\nqueue");
  EXPECT_THAT(greedy.err, HasSubstr("the highest Memory is 2048"));
  pool.submit("executable = /bin/sleep\narguments = 600\nmax_materialize = 3\nqueue 5");
  ASSERT_TRUE(pool.prints({"condor_status", "-claimed", "-af", "JobId"}, "2.0"));
  ASSERT_TRUE(pool.reaches("2.0", "JobStatus", "2"));
  const auto why = [&](const std::string& job) { return pool.output({"condor_q", "-analyze", job}); };
  EXPECT_THAT(why("1.0"), StartsWith("Job 1.0 is idle because the pool's only machine does not meet"));
  EXPECT_THAT(why("2.2"), HasSubstr("is busy with your own jobs"));
  EXPECT_THAT(why("2.4"), HasSubstr("max_materialize = 3"));
  EXPECT_THAT(pool.output({"condor_q", "2"}), ContainsRegex("ID: 2 .* _ +1 +2 +5 2\\.0-2"));
  pool.touch("ws1");
  ASSERT_TRUE(pool.reaches("2.0", "JobStatus", "7"));
  EXPECT_TRUE(eventually([&] { return why("2.1").find("in use by its owner") != std::string::npos; })) << why("2.1");
}

TEST(Tools, FollowARunningJob) {
  const Pool pool;
  pool.script("job.sh", "echo ploughing; echo muddy >&2; exec sleep 600");
  pool.submit("executable = job.sh\noutput = out\nerror = err\nshould_transfer_files = yes\nlog = log\nqueue");
  ASSERT_TRUE(pool.prints({"condor_tail", "-auto-retry", "-stderr", "1.0"}, "ploughing\nmuddy"));
  EXPECT_EQ(pool.output({"condor_tail", "-maxbytes", "4", "1.0"}), "ing");
  EXPECT_EQ(pool.run({"condor_watch_q", "-exit", "any,active,3"}).exit.shell_status(), 3);

  Command watch = pool.command({"condor_watch_q"});
  const Fd progress = must(open_file(pool.write("progress", ""), O_WRONLY));
  watch.fds = {{1, progress.get()}};
  Child watcher = must(spawn(watch));
  ASSERT_TRUE(pool.holds("progress", "1 running"));
  pool.output({"condor_rm", "1"});
  EXPECT_EQ(watcher.wait_for(60s), Exit{});
  EXPECT_THAT(pool.read("progress"), HasSubstr("Total: 1 jobs; 1 done"));
  expect_steps(pool, {{{"condor_tail", "9.0"}, 1, "job 9.0 is not in the queue"}});
}

TEST(Tools, AdvertiseAndListMachines) {
  const Pool pool({.workstations = 2});
  pool.write("ads", "Name = \"b10\"\r\nSize = 1\r\n\r\nName = \"b9\"\r\nSize = 2\r\n");
  pool.write("drop", "Requirements = TARGET.Size == 2\n");
  expect_steps(pool, {
                         {{"condor_status", "-format", "%s ", "Machine"}, 0, "ws1 ws2 "},
                         {{"condor_status", "ws2", "-compact"}, 0, "\nws2 "},
                         {{"condor_status", "ws3"}, 1, "nothing in the pool is named ws3"},
                         {{"condor_advertise", "UPDATE_AD_GENERIC", "ads"}, 1, "-multiple"},
                         {{"condor_advertise", "-multiple", "UPDATE_AD_GENERIC", "ads"}, 0, "Sent 2 of 2 ads"},
                         {{"condor_status", "-generic", "-af", "Name"}, 0, "b9\nb10\n"},
                         {{"condor_status", "-generic", "-sort", "Size", "-af", "Name"}, 0, "b10\nb9\n"},
                         {{"condor_advertise", "INVALIDATE_ADS_GENERIC", "drop"}, 0, "Sent 1 of 1 ad"},
                         {{"condor_reschedule"}, 0, "Sent \"Reschedule\""},
                     });
  EXPECT_EQ(pool.output({"condor_status", "-generic", "-af", "Name"}), "b10");
}

TEST(Tools, AdvertiseMoreThanOneBatchAndTellOfTheLastOnesRefusal) {
  const Pool pool({.workstations = 1});
  std::string ads;
  for (int number = 0; number < 100; ++number) {
    ads += fmt::format("Name = \"b{}\"\nPadding = \"{}\"\n\n", number, std::string(10'000, 'x'));
  }
  pool.write("ads", ads);
  pool.write("clash", ads + "Name = \"ws1\"\n");
  expect_steps(pool, {
                         {{"condor_advertise", "-multiple", "UPDATE_AD_GENERIC", "ads"}, 0, "Sent 100 of 100 ads"},
                         {{"condor_advertise", "-multiple", "UPDATE_MASTER_AD", "clash"}, 1, "a running daemon"},
                     });
  EXPECT_EQ(pool.output({"condor_status", "-generic", "-format", "%.1s", "Name"}), std::string(100, 'b'));
}

}  // namespace
}  // namespace gleaner::test
