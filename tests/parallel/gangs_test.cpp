// The schedd's side of a parallel run, with the workstations and the shadow played by the test.
#include "job/parallel.h"
#include "tests/schedd/test_schedd.h"

namespace gleaner::schedd {
namespace {

using test::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr JobId kGang{1, 0};

// Node N runs on the workstation wsN, under the claim N + 1.
class Gang : public testing::Test, public TestSchedd {
 protected:
  using Said = std::vector<std::string>;

  void submit_gang(const std::string& more = "") {
    submit("JobUniverse = 11\nMinHosts = 3\nJobLeaseDuration = 60\nOut = \"out.#pArAlLeLnOdE#\"\nErr = \"err\"\n" +
           more);
  }

  // What was sent, in a word for each message.
  Said sent() {
    last_ = turn();
    Said said;
    for (const auto& [host, message] : last_.workstations) {
      const pb::RunOrder& order = message.order();
      if (message.has_start()) said.push_back("start " + host);
      if (message.has_release()) said.push_back("release " + host);
      if (order.cue().has_begin()) said.push_back("begin " + host);
      if (order.cue().finish()) said.push_back("finish " + host);
      if (order.order() != pb::ORDER_NONE) said.push_back("order " + host);
    }
    for (const auto& [user, message] : last_.shadows) {
      const pb::Settle& settle = message.settle();
      if (message.has_settle()) said.push_back(fmt::format("settle {}:{}", settle.node(), settle.staged_outputs()));
    }
    return said;
  }

  Said say(int node, const pb::FromWorkstation& message) {
    dispatcher().handle(fmt::format("ws{}", node), message);
    return sent();
  }

  Said offer(int node) {
    pb::FromWorkstation message;
    message.mutable_offer()->set_claim(node + 1);
    message.mutable_offer()->set_key(std::string(32, static_cast<char>('a' + node)));
    message.mutable_offer()->set_demand(demands.begin()->first);
    message.mutable_offer()->set_slot_ad(fmt::format("Name = \"slot1_1@ws{}\"\nCpus = 2\nRequirements = true\n", node));
    return say(node, message);
  }

  Said report(int node, const pb::Report& report) {
    pb::FromWorkstation message;
    message.mutable_report()->set_claim(node + 1);
    message.mutable_report()->set_sequence(++sequences_[node]);
    wire::to_wire(RunId{current_, 1}, message.mutable_report()->mutable_run());
    *message.mutable_report()->mutable_report() = report;
    return say(node, message);
  }

  Said ready(int node) {
    pb::Report message;
    message.set_ready_at(fmt::format("10.0.0.{}:7", node));
    return report(node, message);
  }

  Said end(int node, pb::RunEnd::Kind kind, int code = 0) {
    pb::Report message;
    message.mutable_usage()->set_user_cpu_seconds(10);
    message.mutable_end()->set_kind(kind);
    message.mutable_end()->set_exit_code(code);
    if (kind == pb::RunEnd::EXITED) message.mutable_end()->set_staged_outputs("files");
    return report(node, message);
  }

  Said resume(int node) {
    pb::FromWorkstation message;
    pb::Resume::Claim& held = *message.mutable_resume()->add_claims();
    held.set_claim(node + 1);
    wire::to_wire(RunId{kGang, 1}, held.mutable_run());
    return say(node, message);
  }

  void settle_all(int failing = -1) {
    for (int node = 2; node >= 0; --node) {
      ASSERT_TRUE(job(current_).run);
      pb::FromShadow message;
      wire::to_wire(RunId{current_, 1}, message.mutable_settled()->mutable_run());
      message.mutable_settled()->set_node(node);
      if (node == failing) message.mutable_settled()->set_problem("the disk is full");
      dispatcher().handle(kAlice.uid, message);
      turn();
    }
  }

  void start_gang(const std::string& more = "") {
    submit_gang(more);
    for (const int node : {0, 1, 2}) offer(node);
    for (const int node : {0, 1, 2}) ready(node);
    pb::Report executing;
    executing.mutable_executing();
    for (const int node : {0, 1, 2}) report(node, executing);
  }

  std::int64_t wanted() const { return demands.begin()->second.get_int("IdleJobs").value_or(-1); }

  Outbox last_;
  JobId current_ = kGang;

 private:
  std::map<int, std::uint64_t> sequences_;
};

TEST_F(Gang, StartsOnlyWithEveryClaimAndBeginsOnlyWhenEveryNodeIsReady) {
  submit_gang();
  EXPECT_EQ(wanted(), 3);
  EXPECT_THAT(offer(2), IsEmpty());
  EXPECT_THAT(offer(0), IsEmpty());
  EXPECT_EQ(wanted(), 1);
  EXPECT_EQ(job(kGang).status, JobStatus::idle);
  EXPECT_THAT(offer(1), ElementsAre("start ws0", "start ws1", "start ws2"));
  const classad::ClassAd first = must(wire::decode_ad(last_.workstations[0].second.start().job_ad()));
  const classad::ClassAd last = must(wire::decode_ad(last_.workstations[2].second.start().job_ad()));
  EXPECT_EQ(first.get_string("Err"), "err");
  EXPECT_EQ(last.get_string("Err"), "/dev/null");
  EXPECT_EQ(last.get_string("Out"), "out.2");
  EXPECT_EQ(job::node_number(last), 2);

  EXPECT_THAT(ready(0), IsEmpty());
  EXPECT_THAT(ready(2), IsEmpty());
  EXPECT_THAT(ready(1), ElementsAre("begin ws0", "begin ws1", "begin ws2"));
  const pb::Crew& crew = last_.workstations[0].second.order().cue().begin();
  EXPECT_EQ(crew.nodes(2).address(), "10.0.0.2:7");
  EXPECT_EQ(crew.key().size(), 32);
}

TEST_F(Gang, GivesBackClaimsThatStayTooFew) {
  submit_gang();
  offer(0);
  offer(1);
  dispatcher().link_lost("ws1", "gone");
  EXPECT_THAT(sent(), ElementsAre("release ws1"));
  EXPECT_EQ(dispatcher().next_deadline(), context().now.boot + kLongestGathering);
  pass(20s);
  EXPECT_THAT(sent(), ElementsAre("release ws0"));
  EXPECT_EQ(wanted(), 3);
  offer(0);
  must(act(pb::Act::HOLD, kGang));
  EXPECT_THAT(sent(), ElementsAre("release ws0"));
}

TEST_F(Gang, EndsWithNodeZeroAndKeepsEveryNodesOutput) {
  start_gang();
  EXPECT_THAT(end(2, pb::RunEnd::EXITED, 9), ElementsAre("release ws2"));
  EXPECT_THAT(end(0, pb::RunEnd::EXITED, 3), ElementsAre("finish ws1", "release ws0"));
  EXPECT_THAT(end(1, pb::RunEnd::EXITED, 9),
              ElementsAre("release ws1", "settle 2:files", "settle 1:files", "settle 0:files"));
  EXPECT_EQ(job(kGang).ad.get_real("RemoteUserCpu"), 30);
  settle_all();
  EXPECT_THAT(history(), ElementsAre("1.0"));
  EXPECT_THAT(log, HasSubstr("Job terminated.\n\t(1) Normal termination (return value 3)"));
  EXPECT_THAT(log, HasSubstr("015 (001.000.002)"));
  EXPECT_THAT(log, testing::Not(HasSubstr("015 (001.000.001)")));
  EXPECT_THAT(must(store.load()).claims, IsEmpty());
}

TEST_F(Gang, LogsAQuickNodesEndAfterTheJobsStart) {
  submit_gang();
  for (const int node : {0, 1, 2}) offer(node);
  for (const int node : {0, 1, 2}) ready(node);
  pb::Report executing;
  executing.mutable_executing();
  report(0, executing);
  end(0, pb::RunEnd::EXITED);
  for (const int node : {1, 2}) report(node, executing);
  EXPECT_THAT(log, testing::ContainsRegex("Node 2 executing.*Cpus = 2.*MPI_job.*Node 0 terminated"));
}

TEST_F(Gang, WaitsForAllIfAsked) {
  start_gang("ParallelShutdownPolicy = \"WAIT_FOR_ALL\"");
  EXPECT_THAT(end(0, pb::RunEnd::EXITED), ElementsAre("release ws0"));
  EXPECT_EQ(job(kGang).status, JobStatus::running);
}

TEST_F(Gang, OneEvictedNodeRequeuesAll) {
  start_gang();
  EXPECT_THAT(end(1, pb::RunEnd::EVICTED), ElementsAre("order ws0", "order ws2", "release ws1"));
  end(0, pb::RunEnd::EXITED, 1);
  EXPECT_THAT(end(2, pb::RunEnd::EVICTED), ElementsAre("release ws2", "settle 2:", "settle 1:", "settle 0:"));
  settle_all();
  EXPECT_EQ(job(kGang).status, JobStatus::idle);
  EXPECT_THAT(log, HasSubstr("\tNode 1 on ws1\n"));
  EXPECT_EQ(wanted(), 3);
}

TEST_F(Gang, NodeZerosFailureForWantOfALostNodeDoesNotCount) {
  start_gang();
  dispatcher().link_lost("ws2", "silence");
  end(0, pb::RunEnd::EXITED, 1);
  end(1, pb::RunEnd::EXITED);
  EXPECT_EQ(job(kGang).status, JobStatus::running);
  pass(62s);
  EXPECT_THAT(sent(), ElementsAre("release ws2", "settle 2:", "settle 1:", "settle 0:"));
  settle_all();
  EXPECT_EQ(job(kGang).status, JobStatus::idle);
  EXPECT_THAT(log, HasSubstr("Can not reconnect to slot1_1@ws2"));
}

TEST_F(Gang, AWorkstationIsAvoidedOnlyForFailuresInARow) {
  const auto run_with = [this](pb::RunEnd::Kind kind) {
    start_gang();
    end(1, kind);
    for (const int node : {0, 2}) end(node, pb::RunEnd::EXITED);
    settle_all();
    if (kind == pb::RunEnd::FAILED) must(act(pb::Act::REMOVE, current_));
    turn();
    ++current_.cluster;
    return dispatcher().take_warnings();
  };
  for (const auto kind :
       {pb::RunEnd::FAILED, pb::RunEnd::FAILED, pb::RunEnd::EXITED, pb::RunEnd::FAILED, pb::RunEnd::FAILED}) {
    ASSERT_THAT(run_with(kind), IsEmpty());
  }
  EXPECT_THAT(run_with(pb::RunEnd::FAILED), ElementsAre(HasSubstr("ws1 failed to run 3 jobs in a row")));
}

TEST_F(Gang, AnyNodesOutputThatCannotBePutInPlaceHoldsTheJob) {
  start_gang();
  for (const int node : {0, 1, 2}) end(node, pb::RunEnd::EXITED);
  settle_all(1);
  EXPECT_EQ(job(kGang).ad.get_string("HoldReason"), "the disk is full");
}

TEST_F(Gang, IsSuspendedWhileAnyNodeIs) {
  start_gang();
  pb::Report suspended, resumed;
  suspended.set_suspended_processes(1);
  resumed.set_resumed(true);
  for (const int node : {1, 2}) report(node, suspended);
  report(1, resumed);
  EXPECT_EQ(job(kGang).status, JobStatus::suspended);
  report(2, resumed);
  EXPECT_EQ(job(kGang).status, JobStatus::running);
}

TEST_F(Gang, GoesOnFromEachStepAfterARestart) {
  submit_gang();
  for (const int node : {0, 1, 2}) offer(node);
  for (const int node : {0, 1, 2}) ready(node);
  restart();
  turn();
  EXPECT_THAT(resume(1), ElementsAre("begin ws1"));
  pb::Report executing;
  executing.mutable_executing();
  for (const int node : {0, 1, 2}) report(node, executing);
  end(0, pb::RunEnd::EXITED);
  restart();
  turn();
  EXPECT_THAT(resume(2), ElementsAre("finish ws2"));
  for (const int node : {1, 2}) end(node, pb::RunEnd::EXITED);
  restart();
  EXPECT_THAT(sent(), ElementsAre("settle 2:files", "settle 1:files", "settle 0:files"));
  settle_all();
  EXPECT_THAT(history(), ElementsAre("1.0"));
}

TEST_F(Gang, RemovalReachesEveryNodeAndKeepsNothing) {
  start_gang();
  end(2, pb::RunEnd::EXITED);
  must(act(pb::Act::REMOVE, kGang));
  EXPECT_THAT(sent(), ElementsAre("order ws0", "order ws1"));
  end(0, pb::RunEnd::EXITED);
  EXPECT_THAT(end(1, pb::RunEnd::EXITED), ElementsAre("release ws1", "settle 2:", "settle 1:", "settle 0:"));
}

}  // namespace
}  // namespace gleaner::schedd
