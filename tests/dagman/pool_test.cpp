// DAGs on a real pool, as their users see them.
#include "tests/pool/harness/pool.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "dagman/picture.h"
#include "wire/convert.h"

namespace gleaner::dagman {
namespace {

using test::must;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

class DagPool : public ::testing::Test {
 protected:
  explicit DagPool(const std::string& config = "") : pool({.config = config}) {
    // It notes its words, waits while NAME.closed exists, and fails if NAME.broken does.
    pool.script("step", fmt::format("cd '{}'; echo \"$*\" >>trace; while [ -e \"$1.closed\" ]; do sleep 0.05; done; "
                                    "[ ! -e \"$1.broken\" ]",
                                    pool.folder()));
    pool.write("step.sub", "universe = local\nexecutable = step\narguments = $(JOB) $(words)\nqueue\n");
  }

  // Gives the id of the DAG's job.
  std::string submit_dag(test::Words words) const {
    words.insert(words.begin(), "condor_submit_dag");
    const std::string said = pool.output(words);
    return split(said.substr(said.find("to cluster ")), " .").at(2) + ".0";
  }
  std::string sorted_trace() const { return join(split(pool.output({"sort", "trace"}), "\n"), ", "); }

  test::Pool pool;
};

TEST_F(DagPool, MistakesAreRefusedBeforeAnythingIsWrittenOrRun) {
  pool.write("plain", "");
  pool.write("inner.dag", "JOB x step.sub\nPARENT x CHILD x\n");
  for (const auto& [lines, want] :
       {std::pair{"JOB B step.sub\nPARENT A CHILD B\nPARENT B CHILD A",
                  "a.dag:4: error: this line closes a cycle: A -> B -> A"},
        {"JOB B gone.sub\nPARENT A CHILD B", "a.dag:2: error: cannot read gone.sub for node B"},
        {"SCRIPT POST A plain", "a.dag:2: error: cannot run plain for node A"},
        {"SUBDAG EXTERNAL B inner.dag", "inner.dag:2: error: this line closes a cycle"}}) {
    pool.write("a.dag", std::string("JOB A step.sub\n") + lines);
    const Captured refused = pool.run({"condor_submit_dag", "a.dag"});
    EXPECT_EQ(refused.exit.code, 1);
    EXPECT_THAT(refused.err, HasSubstr(want));
  }
  EXPECT_EQ(pool.output({"sh", "-c", "ls a.dag*; condor_q -af ClusterId"}), "a.dag");
}

TEST_F(DagPool, NodesGetTheirVariablesFilesAndAttributes) {
  pool.script("make", "sed 's/^queue/priority = 7\\nqueue/' step.sub >made.sub");
  pool.write("two.sub",
             "executable = step\narguments = $(JOB) one\nshould_transfer_files = NO\nlog = own.log\nqueue 2\n"
             "executable = ./step\narguments = $(JOB) two\nqueue\n");
  pool.write("limits", "DAGMAN_MAX_JOBS_SUBMITTED = 2\nDAGMAN_RETRY_NODE_FIRST = True\n");
  pool.write(
      "é $(x).dag",
      "\xEF\xBB\xBFjob A two.sub\r\nJOB B made.sub\r\nSCRIPT POST A make\r\nPRIORITY ALL_NODES 1\r\n"
      "JOB C {\r\nuniverse = local\r\nexecutable = step\r\nwords = own\r\narguments = C $(words) "
      "$(DAG_PARENT_NAMES)\r\n}\r\n"
      "VARS C APPEND words=\"given\"\r\nVARS B words=\"$(JOB)\\\\\"\r\nPARENT A CHILD B\r\nPARENT A B CHILD C\r\n"
      "DOT a.dot UPDATE\r\nNODE_STATUS_FILE a.status\r\nCONFIG limits\r\nSET_JOB_ATTR Team = \"x\"\r\n");
  const Captured said = pool.run({"condor_submit_dag", "-priority", "10", "é $(x).dag"});
  EXPECT_THAT(said.err, HasSubstr(".dag:2: warning: cannot read made.sub for node B"));
  EXPECT_THAT(said.err, HasSubstr("limits:2: warning: DAGMAN_RETRY_NODE_FIRST has no effect"));
  ASSERT_TRUE(pool.reaches("1.0", "ExitCode", "0")) << pool.read("é $(x).dag.dagman.out");
  EXPECT_EQ(sorted_trace(), "A one, A one, A two, B B\\, C given A,B");
  EXPECT_TRUE(pool.prints({"condor_history", "1", "-af", "DAG_NodesDone", "DAGMan_MaxJobs", "Team"}, "3 2 x"));
  EXPECT_EQ(pool.output({"sh", "-c",
                         "condor_history -const 'DAGManJobId == 1' -af DAGNodeName JobPrio JobBatchName | sort -u"}),
            "A 11 é $(x).dag+1\nB 7 é $(x).dag+1\nC 11 é $(x).dag+1");
  EXPECT_EQ(pool.event_codes("own.log", "3.0"), "000 001 005");
  EXPECT_THAT(pool.read("a.dot"), HasSubstr("\"C\" [shape=ellipse label=\"C (Done)\"];\n\n    \"A\" -> \"B\";"));
  EXPECT_THAT(pool.read("a.status"), HasSubstr("Node = \"C\";\n  NodeStatus = 5; /* \"STATUS_DONE\" */"));
  EXPECT_THAT(pool.read("é $(x).dag.dagman.out"), HasSubstr("EXITING WITH STATUS 0"));
  EXPECT_THAT(pool.run({"condor_submit_dag", "é $(x).dag"}).err, HasSubstr("use -force"));
}

TEST_F(DagPool, EveryKindOfPathMayHaveSpaces) {
  pool.output({"sh", "-c", "mkdir 'my dir' && cp step step.sub 'my dir' && cp step 'my dir/my step'"});
  pool.write("my dir/my job.sub", pool.read("step.sub"));
  pool.write("my dir/my part.dag", "JOB\tx\t\"my job.sub\"\r\nSCRIPT PRE x \"my step\" pre $JOB\r\n");
  pool.write("my lines", "\xEF\xBB\xBFSUBDAG EXTERNAL S \"my part.dag\" DIR \"my dir\"\r\n");
  pool.write("my.dag", "INCLUDE \"my lines\"\nSPLICE s \"my part.dag\" DIR \"my dir\"\nDOT \"my graph\"");
  ASSERT_TRUE(pool.reaches(submit_dag({"my.dag"}), "ExitCode", "0")) << pool.read("my.dag.dagman.out");
  EXPECT_EQ(sorted_trace(), "pre s+x, pre x, s+x, x");
  EXPECT_THAT(pool.read("my graph"), HasSubstr("s+x"));
}

TEST_F(DagPool, AFailedSubDagIsRescuedWithItsParent) {
  pool.write("inner.dag", "JOB x step.sub\nJOB y step.sub\nPARENT x CHILD y\n");
  pool.write(
      "a.dag",
      "JOB A step.sub\nSUBDAG EXTERNAL S inner.dag\nJOB Z step.sub\nPARENT A CHILD S\nPARENT S CHILD Z\n"
      "JOB bad {\nexecutable = step\nqueue\nrequest_memory = 4 GG\nqueue\n}\nSCRIPT POST bad step $JOB $RETURN\n");
  pool.write("y.broken", "");
  ASSERT_TRUE(pool.reaches(submit_dag({"a.dag"}), "ExitCode", "1"));
  EXPECT_EQ(sorted_trace(), "A, bad -1001, x, y");
  EXPECT_THAT(pool.read("a.dag.dagman.out"), HasSubstr("Node bad: Job submit failed: a.dag:9: request_memory"));

  const classad::ClassAd job = must(wire::decode_ad(pool.output({"condor_history", "-l", "1"})));
  const Picture picture = must(picture_of(job));
  std::vector<std::string> states;
  for (const Picture::Node& node : picture.nodes) states.push_back(node.name + " " + node.state);
  EXPECT_THAT(states, ElementsAre("A done", "S failed", "Z futile", "bad done"));
  EXPECT_THAT(picture.edges, ElementsAre(Pair(0, 1), Pair(1, 2)));

  pool.output({"rm", "y.broken", "trace"});
  ASSERT_TRUE(pool.reaches(submit_dag({"a.dag"}), "ExitCode", "0"));
  EXPECT_EQ(sorted_trace(), "Z, y");
  EXPECT_FALSE(picture_of(job));
}

TEST_F(DagPool, AHeldDagStartsNothingAndLosesNothingEvenIfItIsRemoved) {
  pool.write("a.dag", "JOB A step.sub\nJOB B step.sub\nJOB C step.sub\nPARENT A CHILD B\nPARENT B CHILD C\n");
  for (const char* gate : {"A.closed", "B.closed"}) pool.write(gate, "");
  submit_dag({"a.dag"});
  ASSERT_TRUE(pool.holds("trace", "A"));
  EXPECT_THAT(pool.run({"condor_submit_dag", "-f", "a.dag"}).err, HasSubstr("still in the queue, as job 1"));
  pool.output({"condor_hold", "1"});
  ASSERT_TRUE(test::eventually([&] { return pool.run({"flock", "-n", "a.dag.lock", "true"}).exit.success(); }));
  pool.output({"rm", "A.closed"});
  ASSERT_TRUE(pool.prints({"condor_q", "-af", "ClusterId", "JobStatus"}, "1 5"));

  // What the lost log said is in the history too.
  pool.output({"rm", "a.dag.nodes.log"});
  pool.output({"condor_release", "1"});
  ASSERT_TRUE(pool.holds("trace", "B"));
  pool.output({"condor_hold", "1"});
  ASSERT_TRUE(test::eventually([&] { return pool.run({"flock", "-n", "a.dag.lock", "true"}).exit.success(); }));
  pool.output({"condor_rm", "1"});
  ASSERT_TRUE(pool.prints({"condor_q", "-af", "ClusterId"}, ""));

  pool.output({"rm", "B.closed"});
  ASSERT_TRUE(pool.reaches(submit_dag({"a.dag"}), "ExitCode", "0"));
  EXPECT_EQ(sorted_trace(), "A, B, B, C");
}

TEST_F(DagPool, TheQueueShowsItAndRemovalReachesSubDagsAndRunsTheFinalNode) {
  pool.write("inner.dag", "JOB x step.sub\n");
  pool.write("a.dag",
             "JOB A step.sub\nSUBDAG EXTERNAL S inner.dag\nPARENT A CHILD S\nFINAL F step.sub\n"
             "VARS F words=\"$(DAG_STATUS)\"\n");
  for (const char* gate : {"A.closed", "x.closed"}) pool.write(gate, "");
  submit_dag({"a.dag"});
  ASSERT_TRUE(pool.holds("trace", "A"));
  pool.submit("executable = step\nhold = true\nqueue");
  pool.output({"rm", "A.closed"});
  ASSERT_TRUE(pool.prints({"condor_q", "1", "4", "-af", "DAG_NodesDone", "DAG_JobsRunning"}, "1 1\n0 1"));
  EXPECT_THAT(pool.output({"condor_q", "1"}), ContainsRegex("a.dag\\+1 .* 1 +1 +_ +4 5.0\n"));
  EXPECT_THAT(pool.output({"condor_q", "-dag", "-nobatch"}),
              ContainsRegex("\n +1.0 .*\n +4.0 +\\|-S .*\n +5.0     \\|-x .*\n +3.0 "));
  EXPECT_THAT(pool.output({"condor_q", "-dag", "-nobatch", "4"}),
              ::testing::AllOf(HasSubstr("|-x"), Not(HasSubstr("a.dag"))));
  EXPECT_EQ(pool.output({"condor_q", "-dag", "1", "-af", "ClusterId"}), "1\n4\n5");

  pool.output({"condor_rm", "1"});
  ASSERT_TRUE(pool.prints({"condor_q", "-af", "ClusterId"}, "3"));
  EXPECT_EQ(sorted_trace(), "A, F 4, x");
  EXPECT_THAT(pool.read("a.dag.rescue001"), ::testing::EndsWith("\n\nDONE A\n"));
  EXPECT_TRUE(path_exists(pool / "inner.dag.rescue001"));
}

TEST_F(DagPool, AHaltFileEndsItWithARescueFileEvenIfTheFinalNodeSucceeds) {
  pool.write("a.dag",
             "JOB A step.sub\nJOB B step.sub\nPARENT A CHILD B\nSCRIPT POST A /bin/touch a.dag.halt\n"
             "FINAL F step.sub\nVARS F words=\"$(DAG_STATUS)\"\n");
  ASSERT_TRUE(pool.reaches(submit_dag({"a.dag"}), "ExitCode", "0"));
  EXPECT_EQ(sorted_trace(), "A, F 6");
  ASSERT_TRUE(pool.reaches(submit_dag({"a.dag"}), "ExitCode", "0"));
  EXPECT_EQ(sorted_trace(), "A, B, F 0, F 6");
}

TEST_F(DagPool, AJobMayWriteALaterDescriptionAsTheRefusalSays) {
  pool.write("copy.sub", "universe = local\nexecutable = /bin/cp\narguments = step.sub $(to)\nqueue\n");
  pool.write("inner.dag", "JOB x copy.sub\nVARS x to=\"y.sub\"\nJOB y y.sub\nPARENT x CHILD y\n");
  pool.write("a.dag",
             "JOB A copy.sub\nVARS A to=\"B.sub\"\nJOB B B.sub\nPARENT A CHILD B\nSUBDAG EXTERNAL S inner.dag\n");
  EXPECT_THAT(pool.run({"condor_submit_dag", "a.dag"}).err, HasSubstr("submit the DAG with -allow_missing"));
  ASSERT_TRUE(pool.reaches(submit_dag({"-allow_missing", "a.dag"}), "ExitCode", "0"));
  EXPECT_EQ(sorted_trace(), "B, y");
}

TEST_F(DagPool, ItHoldsItselfIfItsFileHasLostANodeThatWasSubmitted) {
  const std::string text = "JOB A step.sub\nJOB B step.sub\nPARENT A CHILD B\n";
  pool.write("a.dag", text);
  pool.write("A.closed", "");
  submit_dag({"a.dag"});
  ASSERT_TRUE(pool.holds("trace", "A"));
  pool.output({"condor_hold", "1"});
  pool.write("a.dag", "JOB renamed step.sub\n");
  pool.output({"condor_release", "1"});
  ASSERT_TRUE(pool.holds("a.dag.dagman.log", "a.dag no longer has the node \"A\""));
  pool.write("a.dag", text);
  pool.output({"rm", "A.closed"});
  pool.output({"condor_release", "1"});
  ASSERT_TRUE(pool.reaches("1.0", "ExitCode", "0"));
  EXPECT_EQ(sorted_trace(), "A, B");
}

TEST_F(DagPool, ASubDagThatIsAlreadyRunningFailsAndLeavesThatRunsFilesAlone) {
  pool.write("a.dag", "SUBDAG EXTERNAL S a.dag\n");
  ASSERT_TRUE(pool.reaches(submit_dag({"-force", "a.dag"}), "ExitCode", "1"));
  EXPECT_THAT(pool.read("a.dag.dagman.out"), HasSubstr("\"a.dag\" is already running"));
  EXPECT_THAT(pool.read("a.dag.journal"), HasSubstr("node S failed"));
}

TEST_F(DagPool, ANodeWaitsForRoomOnTheDisk) {
  pool.write("inner.dag", "JOB x step.sub\n");
  pool.write("a.dag", "SUBDAG EXTERNAL S inner.dag\n");
  pool.output({"ln", "-s", "/dev/full", "inner.dag.condor.sub"});
  submit_dag({"a.dag"});
  ASSERT_TRUE(pool.holds("a.dag.dagman.out", "Waiting for room on the disk"));
  pool.output({"rm", "inner.dag.condor.sub"});
  ASSERT_TRUE(pool.reaches("1.0", "ExitCode", "0"));
  EXPECT_EQ(sorted_trace(), "x");
}

class DagOnSmallHost : public DagPool {
 protected:
  DagOnSmallHost() : DagPool("MAX_LOCAL_JOBS_RUNNING = 3") {}
};

TEST_F(DagOnSmallHost, SubDagsLeaveRoomForTheirNodesAndTakeOnUseDagDir) {
  for (const std::string name : {"x", "y"}) {
    pool.write(name + "/inner.dag", "JOB " + name + " step.sub DIR ..\n");
  }
  pool.write("a.dag", "SUBDAG EXTERNAL X x/inner.dag\nSUBDAG EXTERNAL Y y/inner.dag\n");
  ASSERT_TRUE(pool.reaches(submit_dag({"-usedagdir", "a.dag"}), "ExitCode", "0"));
  EXPECT_EQ(sorted_trace(), "x, y");
}

class DagInSmallQueue : public DagPool {
 protected:
  DagInSmallQueue() : DagPool("MAX_JOBS_SUBMITTED = 3\nMAX_JOBS_PER_SUBMISSION = 4") {}
};

TEST_F(DagInSmallQueue, ItWaitsForRoomAndFailsOnlyTheNodeThatIsRefused) {
  pool.write("many.sub", "executable = step\nqueue 5\n");
  pool.write("a.dag", "JOB A step.sub\nJOB big many.sub\nJOB B step.sub\nJOB C step.sub\nJOB D step.sub\n");
  for (const char* gate : {"A.closed", "B.closed", "C.closed", "D.closed"}) pool.write(gate, "");
  submit_dag({"a.dag"});
  ASSERT_TRUE(pool.holds("a.dag.dagman.out", "Waiting for the schedd: the queue holds at most 3 jobs"));
  pool.output({"sh", "-c", "rm *.closed"});
  ASSERT_TRUE(pool.reaches("1.0", "ExitCode", "1"));
  EXPECT_EQ(sorted_trace(), "A, B, C, D");
  EXPECT_THAT(pool.read("a.dag.dagman.out"), HasSubstr("node big failed: Job submit failed: one submission may have"));
}

TEST_F(DagPool, TheExampleRuns) {
  for (const std::string& name : must(list_dir(test::source_dir() + "/examples/dag"))) {
    pool.write(name, test::text_of(test::source_dir() + "/examples/dag/" + name), 0755);
  }
  ASSERT_TRUE(pool.reaches(submit_dag({"primes.dag"}), "ExitCode", "0"));
  EXPECT_EQ(pool.read("total.txt"), "2262\n");
}

}  // namespace
}  // namespace gleaner::dagman
