#include "dagman/engine.h"

#include <fmt/core.h>

#include "base/text.h"
#include "dagman/journal.h"
#include "tests/dagman/dags.h"

namespace gleaner::dagman {
namespace {

using test::must;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// An engine whose jobs and scripts end when the test says so.
class Driven {
 public:
  explicit Driven(const std::string& text, const Limits& limits = {})
      : dag(must(parse_text(text))), engine(std::in_place, dag, limits) {}

  // What it starts now: nodes' names, and scripts' words joined by colons.
  std::string starts(std::int32_t jobs = 1) {
    std::vector<std::string> started;
    while (const auto id = engine->next_submission()) {
      engine->queued(*id, {{++last_cluster, jobs}});
      started.push_back(dag.nodes[*id].name);
    }
    while (const auto script = engine->next_script(now)) started.push_back(join(script->words, ":"));
    return join(started, " ");
  }
  std::string job_ends(const std::string& node, int result = 0, std::int32_t proc = 0) {
    engine->job_changed({of(node).clusters.at(0).id, proc}, JobState::ended, result);
    return starts();
  }
  std::string script_ends(const std::string& node, int result = 0) {
    engine->script_ended(dag.by_name.at(node), result, now);
    return starts();
  }
  void restart() {
    std::vector<Progress> saved = engine->all_progress();
    const Standing standing = engine->standing();
    engine.emplace(dag, Limits(), std::move(saved), standing);
  }
  void restart_with(const std::string& text) {
    dag = must(parse_text(text));
    restart();
  }
  const Progress& of(const std::string& node) const { return engine->progress(dag.by_name.at(node)); }

  Dag dag;
  std::optional<Engine> engine;
  std::int32_t last_cluster = 0;
  Time now;
};

TEST(DagEngine, AFailureDoomsOnlyItsDescendants) {
  Driven run(jobs("ABCDE") + "PARENT A CHILD B C\nPARENT B C CHILD D\nPARENT C CHILD E");
  EXPECT_EQ(run.starts(), "A");
  EXPECT_EQ(run.job_ends("A"), "B C");
  EXPECT_EQ(run.job_ends("B", -9), "");
  EXPECT_EQ(run.of("B").details, "Job proc (2.0.0) failed with signal 9");
  EXPECT_EQ(run.of("D").state, NodeState::futile);
  EXPECT_EQ(run.job_ends("C"), "E");
  EXPECT_EQ(run.engine->outcome(), std::nullopt);
  run.job_ends("E");
  EXPECT_EQ(run.engine->outcome(), 1);
}

TEST(DagEngine, ARetryRunsTheScriptsAgainAndPostHasTheLastWord) {
  Driven run(jobs("A") + "SCRIPT PRE A pre $retry $MAX_RETRIES x$JOB\nSCRIPT POST A post $RETURN $JOBID\nRETRY A 2");
  EXPECT_EQ(run.starts(), "pre:0:2:x$JOB");
  EXPECT_EQ(run.script_ends("A", 1), "pre:1:2:x$JOB");
  EXPECT_EQ(run.script_ends("A"), "A");
  EXPECT_EQ(run.job_ends("A"), "post:0:1.0");
  EXPECT_EQ(run.script_ends("A", 1), "pre:2:2:x$JOB");
  run.script_ends("A");
  EXPECT_EQ(run.job_ends("A", 3), "post:3:2.0");
  run.script_ends("A");
  EXPECT_EQ(run.engine->outcome(), 0);
}

TEST(DagEngine, PostMayFollowAFailedPreAndAScriptMayBeDeferred) {
  Driven run(jobs("A") + "SCRIPT DEFER 4 60 PRE A pre\nSCRIPT POST A post $RETURN $PRE_SCRIPT_RETURN",
             {.always_run_post = true});
  run.starts();
  EXPECT_EQ(run.script_ends("A", 4), "");
  run.now = run.engine->next_deferred_script().value();
  EXPECT_EQ(run.now, Time(60s));
  EXPECT_EQ(run.starts(), "pre");
  EXPECT_EQ(run.script_ends("A", 2), "post:-1004:2");
}

TEST(DagEngine, ANodeWaitsForAllItsClustersAndGivesUpOnThemWhenOneFails) {
  Driven run(jobs("A"));
  run.engine->queued(run.engine->next_submission().value(), {{5, 2}, {7, 3}});
  run.job_ends("A", 0, 1);
  run.job_ends("A", 1, 1);  // A repeated report.
  EXPECT_TRUE(run.engine->take_effects().unwanted.empty());
  run.job_ends("A", 3, 0);
  EXPECT_THAT(run.engine->take_effects().unwanted, ElementsAre(7));
  EXPECT_EQ(run.engine->outcome(), std::nullopt);
  run.engine->cluster_left(7);
  EXPECT_EQ(run.of("A").result, 3);
  EXPECT_EQ(run.engine->outcome(), 1);
}

TEST(DagEngine, ThrottlesHoldBackInOrderOfPriority) {
  Driven run(jobs("ABCDEF") + "CATEGORY A c\nCATEGORY B c\nCATEGORY C c\nMAXJOBS c 1\nPRIORITY C 1", {.jobs = 3});
  EXPECT_EQ(run.starts(), "C D E");
  EXPECT_EQ(run.job_ends("D"), "F");
  EXPECT_EQ(run.job_ends("E"), "");
  EXPECT_EQ(run.job_ends("C"), "A");

  Driven idle(jobs("ABC"), {.idle = 3});
  EXPECT_EQ(idle.starts(2), "A B");
  idle.engine->job_changed({1, 0}, JobState::running);
  idle.engine->job_changed({1, 1}, JobState::held);
  EXPECT_EQ(idle.starts(), "");
  idle.engine->job_changed({2, 0}, JobState::running);
  EXPECT_EQ(idle.starts(), "C");

  Driven scripts(jobs("ABC") + "SCRIPT PRE ALL_NODES $JOB", {.pre = 2});
  EXPECT_EQ(scripts.starts(), "A B");
  EXPECT_EQ(scripts.script_ends("B", 1), "C");
}

TEST(DagEngine, AnAbortOutlivesARestartAndTheFinalNodeDecides) {
  Driven run(jobs("ABCD") +
             "FINAL F x\nRETRY ALL_NODES 5\nABORT-DAG-ON A 7\nSCRIPT PRE C pre\nSCRIPT POST B post\n"
             "PARENT B CHILD D\nSCRIPT PRE F last $DAG_STATUS $FAILED_COUNT");
  EXPECT_EQ(run.starts(), "A B pre");
  EXPECT_EQ(run.job_ends("A", 7), "");
  EXPECT_TRUE(run.engine->take_effects().kill_scripts);
  run.restart();
  EXPECT_EQ(run.starts(), "");
  EXPECT_THAT(run.engine->take_effects().unwanted, ElementsAre(2));
  EXPECT_EQ(run.job_ends("B", kJobRemoved), "last:3:1");
  EXPECT_EQ(run.script_ends("F"), "F");
  run.job_ends("F");
  EXPECT_EQ(run.engine->outcome(), 0);
}

TEST(DagEngine, RemovalStartsTheFinalNodeOrStopsIt) {
  Driven early(jobs("A") + "FINAL F x");
  early.starts();
  early.engine->remove();
  EXPECT_EQ(early.job_ends("A", kJobRemoved), "F");

  Driven late("FINAL F x");
  EXPECT_EQ(late.starts(), "F");
  late.engine->remove();
  EXPECT_THAT(late.engine->take_effects().unwanted, ElementsAre(1));
  late.job_ends("F", kJobRemoved);
  EXPECT_EQ(late.engine->outcome(), 2);
}

TEST(DagEngine, AFinalNodeThatWasStoppedStaysSoAfterARestart) {
  Driven run("FINAL F x\nSCRIPT POST F post");
  run.starts();
  EXPECT_EQ(run.job_ends("F"), "post");
  run.engine->remove();
  run.restart();
  EXPECT_EQ(run.starts(), "");
  EXPECT_EQ(run.engine->outcome(), 2);
}

TEST(DagEngine, APostScriptIsToldHowAllTheJobsEnded) {
  Driven run(jobs("AB") +
             "PARENT A CHILD B\nSCRIPT POST A post $SUCCESS $CLUSTERID $JOB_COUNT $JOB_ABORT_COUNT "
             "$EXIT_CODES $EXIT_CODE_COUNTS $NODE_COUNT $DONE_COUNT $OTHER");
  run.starts(4);
  run.job_ends("A", 3, 0);
  run.job_ends("A", 0, 1);
  run.job_ends("A", 0, 2);
  EXPECT_EQ(run.job_ends("A", kJobRemoved, 3), "post:False:1:4:1:0,3:0:2,3:1:2:0:$OTHER");
}

TEST(DagEngine, AnAbortThatReturnsZeroIsASuccess) {
  Driven run(jobs("AB") + "PARENT A CHILD B\nABORT-DAG-ON A 4 RETURN 0");
  run.starts();
  EXPECT_EQ(run.job_ends("A", 4), "");
  EXPECT_EQ(run.engine->outcome(), 0);
  EXPECT_EQ(run.engine->standing().shown(), DagStatus::ok);
}

TEST(DagEngine, APreScriptThatSucceedsCanAbortToo) {
  Driven run(jobs("A") + "SCRIPT PRE A pre\nABORT-DAG-ON A 0 RETURN 1");
  run.starts();
  EXPECT_EQ(run.script_ends("A"), "");
  EXPECT_EQ(run.engine->outcome(), 1);
  EXPECT_EQ(run.of("A").state, NodeState::waiting);
}

TEST(DagEngine, WhileHaltedOnlyPostScriptsStartAndThenItStops) {
  Driven run(jobs("ABCD") +
             "PARENT A CHILD C\nPARENT B CHILD D\nSCRIPT POST B post\nSCRIPT PRE D pre\n"
             "FINAL F x\nSCRIPT PRE F last $DAG_STATUS");
  run.starts();
  run.engine->set_halted(true);
  EXPECT_EQ(run.job_ends("A"), "");
  run.engine->set_halted(false);
  EXPECT_EQ(run.starts(), "C");
  run.engine->set_halted(true);
  EXPECT_EQ(run.job_ends("B"), "post");
  EXPECT_EQ(run.script_ends("B"), "");
  EXPECT_EQ(run.job_ends("C"), "");
  run.engine->set_halted(true);
  EXPECT_EQ(run.starts(), "last:6");
  EXPECT_EQ(run.script_ends("F"), "F");
}

TEST(DagEngine, WithdrawnNodesAreSubmittedAgainAndNoOthers) {
  Driven run(jobs("ABC"));
  run.starts();
  run.restart();
  EXPECT_EQ(run.starts(), "");
  EXPECT_THAT(run.engine->withdraw_from(2), ElementsAre(1, 2));
  EXPECT_EQ(run.engine->count(JobState::idle), 1);
  EXPECT_EQ(run.starts(), "B C");
}

TEST(DagEngine, WhenAScriptsLineIsDeletedWhatFollowsItStartsOnce) {
  const std::string text = jobs("ABCD") + "PARENT A CHILD B C\nSCRIPT PRE C pre\n";
  Driven run(text + "SCRIPT POST A post\nSCRIPT PRE D gone");
  EXPECT_EQ(run.starts(), "A gone");
  EXPECT_EQ(run.job_ends("A"), "post");
  run.restart_with(text);
  EXPECT_EQ(run.starts(), "B D pre");
}

TEST(DagEngine, ANodeThatIsGivenAParentBeforeItIsSubmittedWaitsForIt) {
  const std::string text = jobs("ABC") + "SCRIPT PRE C pre\n";
  Driven run(text, {.jobs = 1});
  EXPECT_EQ(run.starts(), "A pre");
  run.restart_with(text + "PARENT A CHILD B C");
  EXPECT_EQ(run.starts(), "");
  EXPECT_EQ(run.job_ends("A"), "B pre");
}

TEST(DagEngine, EvenWithNoLimitScriptsLeaveItSomeDescriptors) {
  std::string text = "SCRIPT PRE ALL_NODES pre\n";
  for (int i = 0; i < 1100; ++i) text += fmt::format("JOB n{} x\n", i);
  Driven run(text);
  EXPECT_EQ(std::ssize(split(run.starts())), kMostScripts);
  EXPECT_EQ(run.script_ends("n0"), "n0 pre");
}

TEST(DagEngine, ADeepChainNeedsNoStack) {
  std::string text = "JOB n0 x\n";
  for (int i = 1; i < 20'000; ++i) text += fmt::format("JOB n{} x NOOP\nPARENT n{} CHILD n{}\n", i, i - 1, i);
  Driven run(text);
  run.starts();
  const Engine before = *run.engine;
  run.job_ends("n0");
  EXPECT_EQ(run.engine->outcome(), 0);
  run.engine.emplace(before);
  run.job_ends("n0", 1);
  EXPECT_EQ(run.engine->count(NodeState::futile), 19'999);
}

TEST(DagJournal, CutAnywhereItGivesItsLastWholeEntry) {
  const test::TempDir dir;
  const Dag dag = must(parse_text(jobs("AB")));
  std::vector<Progress> first(2);
  first[1].state = NodeState::done;
  std::vector<Progress> second{{NodeState::queued, 2, 0, -9, {{3, 1}, {4, 10}}, "some words", {{-9, 1}, {0, 10}}},
                               {NodeState::futile}};
  const JournalSummary summary{{DagStatus::aborted, 7}, 3, 0};
  Journal journal = must(Journal::create(dir / "j", dag, {12, 34, 5}, first, {}));
  const std::size_t created = dir.read("j").size();
  ASSERT_OK(journal.append(std::vector<NodeId>{0, 1}, second, summary));
  const std::string whole = dir.read("j");
  for (std::size_t size = created; size <= whole.size(); ++size) {
    const std::string zeros(size % 2, '\0');
    const SavedRun saved = must(read_journal(dir.write("cut", whole.substr(0, size) + zeros), dag)).value();
    EXPECT_EQ(saved.nodes, size == whole.size() ? second : first) << size;
    EXPECT_EQ(saved.summary, size == whole.size() ? summary : JournalSummary()) << size;
  }
}

TEST(DagJournal, VersionOneOpensAndDamageOrANewerOneIsRefused) {
  const test::TempDir dir;
  const Dag dag = must(parse_text(jobs("A")));
  const std::string body = "job 7 99 2\nnode gone done 0 -1 0 - - \nnode A queued 1 -1 0 8:2 - \ndag 2 0 8 -1\n";
  const auto read = [&](const std::string& text) { return read_journal(dir.write("j", text), dag); };
  const SavedRun saved = must(read("gleaner-dag-journal 1\n" + body)).value();
  EXPECT_EQ(saved.nodes.at(0), (Progress{.state = NodeState::queued, .retry = 1, .clusters = {{8, 2}}}));
  EXPECT_EQ(saved.summary, (JournalSummary{{DagStatus::node_failed}, 8}));
  EXPECT_EQ(saved.header.next_rescue, 2);
  EXPECT_EQ(saved.lost_node, "gone");
  EXPECT_THAT(read("gleaner-dag-journal 2\n" + body).error().cause, HasSubstr("newer"));
  EXPECT_EQ(read("gleaner-dag-journal 1\nnode A lost\n" + body).error().line, 2);
}

}  // namespace
}  // namespace gleaner::dagman
