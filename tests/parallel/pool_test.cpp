// Parallel jobs on a pool of one machine.
#include "tests/pool/harness/pool.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "wire/blocking_link.h"
#include "wire/sockets.h"

namespace gleaner::test {
namespace {

using job::EventCode;
using testing::HasSubstr;
using testing::Not;

std::string parallel_job(int nodes, std::string_view more = "") {
  return fmt::format("universe = parallel\nexecutable = job.sh\nmachine_count = {}\nlog = job.log\n{}\nqueue\n", nodes,
                     more);
}

constexpr std::string_view kUntilLetGo = "until [ -e go ]; do sleep 0.05; done";
// In a command that gleaner-rsh runs: the id of the process that listens for that node.
constexpr std::string_view kRshServer = "$(cut -d\\  -f4 /proc/$PPID/stat)";

TEST(ParallelJobs, EachNodeKnowsItsPlaceAndSendsItsOwnFiles) {
  const Pool pool({.workstations = 2, .cpus = 4});
  pool.script("job.sh", R"(echo $1 $_CONDOR_PROCNO/$_CONDOR_NPROCS $(cat) $(sort $GLEANER_HOSTFILE | uniq -c)
echo $1 >shared; echo $1 >own.$1; [ $1 != 0 ] || echo >first; exit $((5 + $1)))");
  for (const char* node : {"0", "1", "2"}) pool.write(fmt::format("in.{}", node), fmt::format("input{}", node));
  pool.submit(parallel_job(3, R"(request_cpus = 2
arguments = $(Node)
input = in.$(Node)
output = out.$(Node)
should_transfer_files = YES
transfer_output_files = shared, own.$(Node), first
+ParallelShutdownPolicy = "WAIT_FOR_ALL")"));
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_THAT(pool.read("out.2"), testing::MatchesRegex("2 2/3 input2( 2 ws[12](-node[12])?){3}\n"));
  EXPECT_EQ(pool.read("own.1") + pool.read("shared") + pool.read("first"), "1\n0\n\n");
  EXPECT_EQ(pool.attribute("1.0", "ExitCode"), "5");
  EXPECT_THAT(pool.event_codes("job.log", "1.0"), testing::MatchesRegex("000( 014)+ 001( 015)+ 005"));
  EXPECT_THAT(pool.output({"ls", "-A"}), Not(HasSubstr(".gleaner")));
}

TEST(ParallelJobs, EndsWithNodeZeroAndOutlivesTheScheddAndShadow) {
  const Pool pool({.workstations = 2, .cpus = 1});
  pool.script("job.sh",
              fmt::format("echo node $1; [ $1 = 0 ] || exec sleep 600; cd {}; {}", pool.folder(), kUntilLetGo));
  pool.submit(parallel_job(2, "arguments = $(Node)\noutput = out.$(Node)\nshould_transfer_files = YES"));
  ASSERT_TRUE(pool.logs("job.log", EventCode::execute));
  pool.crash("schedd");
  ASSERT_TRUE(pool.logs("job.log", EventCode::reconnected, 2));
  pool.crash("shadow");
  pool.write("go", "");
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_EQ(pool.read("out.0") + pool.read("out.1"), "node 0\nnode 1\n");
  EXPECT_EQ(pool.attribute("1.0", "NumJobStarts") + " " + pool.attribute("1.0", "ExitCode"), "1 0");
}

TEST(ParallelJobs, ASuspendedNodeGetsItsSignalAndSendsItsOutputWhenNodeZeroEnds) {
  const Pool pool({.workstations = 2, .cpus = 1});
  pool.script("job.sh", fmt::format(R"(top=$PWD; cd {}; [ $1 != 0 ] || {{ {}; exit; }}
trap 'echo saved >$top/result; exit 1' TERM; echo set >trap; sleep 600 & wait)",
                                    pool.folder(), kUntilLetGo));
  pool.submit(
      parallel_job(2, "arguments = $(Node)\nshould_transfer_files = YES\nwhen_to_transfer_output = ON_SUCCESS"));
  ASSERT_TRUE(pool.holds("trap", "set"));
  pool.reconfigure("WANT_SUSPEND = True\nSUSPEND = TARGET.Node =?= 1\nCONTINUE = False\nPREEMPT = False\n");
  ASSERT_TRUE(pool.logs("job.log", EventCode::suspended));
  pool.write("go", "");
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_EQ(pool.read("result"), "saved\n");
}

TEST(ParallelJobs, LosingANodeRequeuesAllAndAnotherJobSaysWhyItWaits) {
  const Pool pool({.workstations = 3, .cpus = 1});
  pool.script("job.sh", fmt::format("echo >>starts.$_CONDOR_PROCNO; {}", kUntilLetGo));
  pool.submit(parallel_job(2));
  ASSERT_TRUE(pool.logs("job.log", EventCode::execute));
  pool.submit("universe = parallel\nexecutable = /bin/true\nmachine_count = 2\nlog = job.log\nqueue\n");
  EXPECT_THAT(pool.output({"condor_q", "-analyze", "2.0"}),
              HasSubstr("its 2 nodes must start together, and there is room for 1 now"));
  EXPECT_THAT(
      pool.run({"condor_submit"}, "universe = parallel\nexecutable = /bin/true\nmachine_count = 4\nqueue\n").err,
      HasSubstr("could hold only 3"));

  ASSERT_TRUE(pool.holds("starts.0", "\n") && pool.holds("starts.1", "\n"));
  const std::string slots = pool.attribute("1.0", "RemoteHosts");
  pool.crash(slots.substr(slots.rfind('@') + 1));
  ASSERT_TRUE(pool.holds("starts.0", "\n\n") && pool.holds("starts.1", "\n\n"));
  pool.write("go", "");
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_THAT(pool.read("job.log"), HasSubstr("Node 1 on ws"));
}

TEST(ParallelJobs, TwoThatEachNeedMostOfThePoolTakeTurns) {
  const Pool pool({.workstations = 2, .cpus = 2});
  pool.script("job.sh", "echo $1 >>order");
  pool.submit(R"(universe = parallel
executable = job.sh
machine_count = 3
log = job.log
+ParallelShutdownPolicy = "WAIT_FOR_ALL"
arguments = $(group)
accounting_group = $(group)
queue group in a, b)");
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_THAT(pool.read("order"), testing::AnyOf("a\na\na\nb\nb\nb\n", "b\nb\nb\na\na\na\n"));
}

TEST(ParallelJobs, StartThoughSmallJobsKeepComing) {
  const Pool pool({.workstations = 2, .cpus = 2, .config = "HOLD_ROOM_AFTER = 1\n"});
  pool.submit("executable = /bin/sleep\narguments = 0.$RANDOM_INTEGER(3,9)\nlog = small.log\nqueue 2000\n");
  ASSERT_TRUE(pool.logs("small.log", EventCode::execute, 4));
  pool.script("job.sh", "true");
  pool.submit(parallel_job(2, "request_cpus = 2\naccounting_group = other"));
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_EQ(pool.attribute("1.1999", "JobStatus"), "1");
}

TEST(ParallelJobs, NoNodeStartsIfOneLacksItsInput) {
  const Pool pool({.cpus = 2});
  pool.script("job.sh", "touch " + pool / "started");
  pool.write("in.0", "");
  pool.submit(parallel_job(2, "should_transfer_files = YES\ntransfer_input_files = in.$(Node)"));
  ASSERT_TRUE(pool.reaches("1.0", "JobStatus", "5"));
  EXPECT_THAT(pool.attribute("1.0", "HoldReason"), testing::AllOf(HasSubstr("Node 1 on ws1"), HasSubstr("in.1")));
  EXPECT_EQ(pool.read("started"), "<missing>");
}

TEST(ParallelJobs, NeedWorkstationsThatAcceptThem) {
  const Pool pool({.config = "ACCEPT_PARALLEL_JOBS = False\n"});
  pool.script("job.sh", fmt::format("gleaner-rsh 0 'ss -Hltnp | grep -c pid={},'", kRshServer));
  pool.submit("universe = parallel\nexecutable = job.sh\nmachine_count = 2\nqueue\n");
  pool.submit(parallel_job(1, "output = ports"));
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_EQ(pool.read("ports"), "0\n");
  EXPECT_THAT(pool.output({"condor_q", "-analyze", "1.0"}), HasSubstr("set ACCEPT_PARALLEL_JOBS = True"));
}

TEST(ParallelJobs, SubmitRefusesWhatCannotWork) {
  const Pool pool;
  pool.script("job.sh", "true");
  for (const auto& [commands, complaint] : {std::pair{"machine_count = 1025", "1024"},
                                            {"log = log.$(Node)", "all nodes share one log"},
                                            {"checkpoint_exit_code = 85", "can't use checkpoint_exit_code"},
                                            {"queue\nmachine_count = 1", "a second queue statement can't add nodes"},
                                            {"run_on = all", "every_node, first_node"},
                                            {"+ParallelShutdownPolicy = WAIT_FOR_ALL", "in quotes"}}) {
    const Captured refused = pool.run({"condor_submit"}, parallel_job(2, commands));
    EXPECT_FALSE(refused.exit.success()) << commands;
    EXPECT_THAT(refused.err, HasSubstr(complaint));
  }
  EXPECT_THAT(pool.run({"condor_submit"}, parallel_job(2, "output = out")).err, HasSubstr("only node 0's output"));
  EXPECT_THAT(pool.run({"condor_submit"}, parallel_job(2, "+WantParallelSchedulingGroups = true")).err,
              HasSubstr("nodes may come from several groups"));
  EXPECT_THAT(
      pool.run({"condor_submit"}, parallel_job(2, "run_on = first_node\n+ParallelShutdownPolicy = \"WAIT_FOR_ALL\""))
          .err,
      HasSubstr("WAIT_FOR_ALL has no effect"));
}

TEST(Rsh, CarriesStreamsAndStatusForTheJobsOwnNodesAlone) {
  const Pool pool({.workstations = 2, .cpus = 1});
  pool.script("job.sh", fmt::format(R"(seq 300000 | gleaner-rsh 1 cat | tail -n 1
gleaner-rsh -n $(tail -n 1 $GLEANER_HOSTFILE) 'echo on $_CONDOR_PROCNO >&2; exit 7' 2>&1; echo $?
yes | gleaner-rsh 1 head -n 1
gleaner-rsh 2 true 2>&1
gleaner-rsh 1 'ss -Hltnp | grep pid={},' | awk '{{print $4}}' >listener; echo end
{})",
                                    kRshServer, kUntilLetGo));
  pool.submit(parallel_job(2, "run_on = first_node\noutput = out"));
  ASSERT_TRUE(pool.holds("out", "end\n"));
  EXPECT_THAT(pool.read("out"),
              testing::StartsWith("300000\non 1\n7\ny\ngleaner-rsh: error: this job has no node \"2\""));

  const wire::Address listener = must(wire::parse_address(trim(pool.read("listener"))));
  ASSERT_EQ(listener.host, "127.0.0.1");
  Fd socket = must(wire::connect_tcp(listener, {}, BootClock::now() + 60s));
  wire::BlockingLink stranger(wire::claim_client_stream(std::move(socket), job::ClaimId{1}, std::string(32, 'x')), 60s);
  const Result<wire::Frame> heard = stranger.receive();
  ASSERT_FALSE(heard);
  EXPECT_NE(heard.error().code, ETIMEDOUT);
  pool.write("go", "");
  ASSERT_TRUE(pool.finishes("job.log"));
}

TEST(Rsh, ACommandEndsWithItsReaderAndTakesNoNodeWithIt) {
  const Pool pool({.workstations = 2, .cpus = 1});
  pool.script("job.sh", R"(gleaner-rsh -n 1 yes | head -n 1
gleaner-rsh -n 1 kill 0; echo $?
gleaner-rsh -n 1 'ulimit -t 1; while :; do :; done'; gleaner-rsh -n 1 echo still here)");
  pool.submit(parallel_job(2, "run_on = first_node\noutput = out"));
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_EQ(pool.read("out"), "y\n143\nstill here\n");
  EXPECT_EQ(pool.attribute("1.0", "RemoteUserCpu + RemoteSysCpu > 0.8"), "true");
}

TEST(Rsh, FailsAtOnceIfANodeNoLongerServes) {
  const Pool pool({.cpus = 2});
  pool.script("job.sh", fmt::format(R"([ $_CONDOR_PROCNO = 0 ] || exec sleep 600
gleaner-rsh -n 1 'kill -9 {}'
gleaner-rsh -n 1 true)",
                                    kRshServer));
  pool.submit(parallel_job(2));
  ASSERT_TRUE(pool.finishes("job.log"));
  EXPECT_EQ(pool.attribute("1.0", "ExitCode"), "255");
}

TEST(OpenMpi, TheExampleRunsOnAPoolOfOneMachine) {
  SKIP_UNLESS(find_program("mpicc") && find_program("mpirun"), "Open MPI is not installed");
  const Pool pool({.workstations = 2, .cpus = 2});
  for (const char* name : {"pi.c", "pi.sub"}) pool.write(name, text_of(source_dir() + "/examples/mpi/" + name));
  pool.output({"mpicc", "-o", "pi", "pi.c"});
  for (const char* transfer : {"IF_NEEDED", "YES"}) {
    pool.output({"rm", "-f", "pi.out", "pi.log"});
    pool.output({"condor_submit", fmt::format("should_transfer_files={}", transfer), "pi.sub"});
    ASSERT_TRUE(pool.finishes("pi.log"));
    EXPECT_THAT(pool.read("pi.out"), testing::AllOf(HasSubstr("process 3 of 4"), HasSubstr("pi is about 3.141592654")))
        << transfer << ": " << pool.read("pi.err");
  }
}

}  // namespace
}  // namespace gleaner::test
