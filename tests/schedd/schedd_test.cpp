#include "schedd/listing.h"
#include "tests/schedd/test_schedd.h"

namespace gleaner::schedd {
namespace {

using test::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr JobId kFirst{1, 0};

template <class Message, class Has>
std::vector<Message> those(const auto& addressed, Has has) {
  std::vector<Message> found;
  for (const auto& [to, message] : addressed) {
    if ((message.*has)()) found.push_back(message);
  }
  return found;
}

std::string started(const Outbox& sent) {
  const auto starts = those<pb::ToWorkstation>(sent.workstations, &pb::ToWorkstation::has_start);
  return starts.empty() ? "nothing" : wire::from_wire(starts.at(0).start().run()).text();
}
bool released(const Outbox& sent) {
  return !those<pb::ToWorkstation>(sent.workstations, &pb::ToWorkstation::has_release).empty();
}
std::vector<pb::ToShadow> settles(const Outbox& sent) {
  return those<pb::ToShadow>(sent.shadows, &pb::ToShadow::has_settle);
}

// Plays the workstation "ws" and the shadow.
class Schedd : public testing::Test, public TestSchedd {
 protected:
  explicit Schedd(const std::string& configuration = "") : TestSchedd(configuration) {}

  Outbox say(const pb::FromWorkstation& message, const std::string& host = "ws") {
    dispatcher().handle(host, message);
    return turn();
  }

  Outbox offer(std::uint64_t claim = 7, const std::string& slot = "Requirements = true\n") {
    pb::FromWorkstation message;
    message.mutable_offer()->set_claim(claim);
    message.mutable_offer()->set_key(std::string(32, 'k'));
    message.mutable_offer()->set_demand(demands.empty() ? "" : demands.begin()->first);
    message.mutable_offer()->set_slot_ad("Name = \"slot1_1@ws\"\nCpus = 1\n" + slot);
    return say(message);
  }

  pb::FromWorkstation report_of(RunId run, const pb::Report& report, std::uint64_t claim = 7) {
    pb::FromWorkstation message;
    message.mutable_report()->set_claim(claim);
    message.mutable_report()->set_sequence(++sequence_);
    wire::to_wire(run, message.mutable_report()->mutable_run());
    *message.mutable_report()->mutable_report() = report;
    return message;
  }

  static pb::Report executing() {
    pb::Report report;
    report.mutable_executing();
    return report;
  }

  static pb::Report end(pb::RunEnd::Kind kind, int code = 0, const std::string& staged = "") {
    pb::Report report;
    report.mutable_end()->set_kind(kind);
    report.mutable_end()->set_exit_code(code);
    report.mutable_end()->set_staged_outputs(staged);
    return report;
  }

  void start_first() {
    ASSERT_EQ(started(offer()), "1.0.1");
    say(report_of({kFirst, 1}, executing()));
  }

  Outbox settle(RunId run, const std::string& problem = "", uid_t shadow = kAlice.uid) {
    pb::FromShadow message;
    wire::to_wire(run, message.mutable_settled()->mutable_run());
    message.mutable_settled()->set_problem(problem);
    dispatcher().handle(shadow, message);
    return turn();
  }

 private:
  std::uint64_t sequence_ = 0;
};

TEST_F(Schedd, AClaimRunsJobAfterJobAndIsThenReleased) {
  submit("Cmd = \"/x\"", 2);
  EXPECT_EQ(demands.begin()->second.get_int("IdleJobs"), 2);
  start_first();
  EXPECT_EQ(started(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED)))), "1.1.1");
  EXPECT_TRUE(released(say(report_of({{1, 1}, 1}, end(pb::RunEnd::EXITED)))));
  EXPECT_THAT(history(), ElementsAre("1.0", "1.1"));
  EXPECT_EQ(events(kFirst), "000 001 005");
  EXPECT_THAT(demands, IsEmpty());
  EXPECT_THAT(must(store.load()).claims, IsEmpty());
}

TEST_F(Schedd, TheKernelNotTheAdSaysWhoseAJobIs) {
  ASSERT_OK(try_submit("Owner = \"root\"", {"Owner = \"root\"\nProcId = 9\n"}));
  EXPECT_EQ(job(kFirst).ad.get_string("Owner"), "alice");
  EXPECT_FALSE(try_submit("JobStatus = 2", {""}));
  EXPECT_FALSE(act(pb::Act::EDIT, kFirst, kAlice, "Owner = \"bob\"\n"));
  EXPECT_EQ(must(act(pb::Act::REMOVE, kFirst, kBob)).denied(), 1);
  EXPECT_EQ(must(act(pb::Act::HOLD, kFirst, {0, "root"})).done(), 1);
}

TEST_F(Schedd, JobsShareAShapeUnlessMatchingCanTellThemApart) {
  ASSERT_OK(
      try_submit("Requirements = TARGET.Speed > Floor\nFloor = 1", {"Args = \"a\"\n", "Team = 1\n", "Floor = 2\n"}));
  turn();
  EXPECT_EQ(demands.size(), 2);
  queue().demand().set_significant({"Team"});
  turn();
  EXPECT_EQ(demands.size(), 3);
}

TEST_F(Schedd, AnOfferThatNoLongerMatchesIsDeclined) {
  submit();
  const Outbox sent = offer(7, "Requirements = false\n");
  EXPECT_TRUE(released(sent));
  EXPECT_EQ(sent.answers.at(0).claims(), 0);
  EXPECT_EQ(job(kFirst).status, JobStatus::idle);
}

TEST_F(Schedd, AJobIsFinishedOnlyOnceItsOutputIsInPlaceEvenAcrossARestart) {
  submit();
  start_first();
  EXPECT_EQ(settles(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED, 0, "files")))).size(), 1);
  EXPECT_EQ(must(act(pb::Act::HOLD, kFirst)).wrong_state(), 1);
  restart();
  const auto repeated = settles(turn());
  ASSERT_EQ(repeated.size(), 1);
  EXPECT_EQ(repeated[0].settle().staged_outputs(), "files");
  settle({kFirst, 1}, "", kBob.uid);
  EXPECT_EQ(events(kFirst), "000 001");
  settle({kFirst, 1});
  EXPECT_EQ(events(kFirst), "000 001 005");
}

TEST_F(Schedd, OutputThatCannotBePutInPlaceHoldsTheJobWithItsExitCode) {
  submit();
  start_first();
  say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED, 3, "files")));
  settle({kFirst, 1}, "the disk is full");
  EXPECT_EQ(job(kFirst).ad.get_string("HoldReason"), "the disk is full");
  EXPECT_EQ(job(kFirst).ad.get_int("ExitCode"), 3);
}

TEST_F(Schedd, ALeaseThatRunsOutRequeuesTheJobAndTheOldRunNoLongerCounts) {
  submit("JobLeaseDuration = 30");
  start_first();
  dispatcher().link_lost("ws", "gone");
  pass(30s);
  EXPECT_THAT(settles(turn()), IsEmpty());
  pass(2s);
  EXPECT_EQ(settles(turn()).at(0).settle().staged_outputs(), "");
  settle({kFirst, 1});
  EXPECT_EQ(started(offer(8)), "1.0.2");
  EXPECT_THAT(settles(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED, 0, "stale")))), IsEmpty());
  EXPECT_THAT(settles(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED, 0, "stale"), 8))), IsEmpty());
  EXPECT_EQ(events(kFirst), "000 001 022 024");
}

TEST_F(Schedd, AWorkstationCannotTouchAnothersClaim) {
  submit();
  start_first();
  say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED)), "other");
  pb::FromWorkstation nothing_held;
  nothing_held.mutable_resume();
  say(nothing_held, "other");
  EXPECT_EQ(job(kFirst).status, JobStatus::running);
}

TEST_F(Schedd, ARebootRollsAStandardJobBackAndARestartDoesNot) {
  submit("JobUniverse = 1");
  start_first();
  restart();
  turn();
  EXPECT_FALSE(job(kFirst).settling());
  restart("another boot");
  turn();
  settle({kFirst, 1});
  EXPECT_EQ(job(kFirst).status, JobStatus::idle);
  EXPECT_THAT(log, HasSubstr("rebooted"));
}

TEST_F(Schedd, ACheckpointThatIsAskedForWithNoLinkIsOrderedOnceItIsBack) {
  submit("JobUniverse = 1");
  start_first();
  restart();
  must(act(pb::Act::CHECKPOINT, kFirst));
  turn();
  pb::FromWorkstation back;
  pb::Resume::Claim& held = *back.mutable_resume()->add_claims();
  held.set_claim(7);
  wire::to_wire(RunId{kFirst, 1}, held.mutable_run());
  const auto orders = [&] { return those<pb::ToWorkstation>(say(back).workstations, &pb::ToWorkstation::has_order); };
  EXPECT_EQ(orders().at(0).order().order(), pb::ORDER_CHECKPOINT);
  EXPECT_THAT(orders(), IsEmpty());
}

TEST_F(Schedd, ACheckpointCommitsTheTimeBeforeItEvenIfTheRunIsLost) {
  submit("JobUniverse = 1");
  start_first();
  pb::Report suspended, checkpointed, resumed;
  suspended.set_suspended_processes(1);
  checkpointed.mutable_checkpointed();
  resumed.set_resumed(true);
  for (const pb::Report& report : {suspended, resumed, suspended, checkpointed, resumed}) {
    pass(10s);
    say(report_of({kFirst, 1}, report));
  }
  EXPECT_EQ(job(kFirst).ad.get_int("UncommittedSuspensionTime"), 10);
  say(report_of({kFirst, 1}, end(pb::RunEnd::FAILED)));
  EXPECT_EQ(job(kFirst).ad.get_int(attr::kCommittedTime), 40);
  EXPECT_FALSE(job(kFirst).ad.contains("UncommittedSuspensionTime"));
}

TEST_F(Schedd, ARemovedJobLeavesOnlyWhenItsRunHasEndedAndKeepsNoOutput) {
  submit();
  start_first();
  ASSERT_OK(act(pb::Act::REMOVE, kFirst));
  EXPECT_EQ(turn().workstations.at(0).second.order().order(), pb::ORDER_REMOVE);
  EXPECT_EQ(settles(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED, 0, "files")))).at(0).settle().staged_outputs(),
            "");
  settle({kFirst, 1});
  EXPECT_EQ(events(kFirst), "000 001 009");
  EXPECT_EQ(must(act(pb::Act::FORCE_REMOVE, kFirst)).done(), 1);
}

TEST_F(Schedd, AJobReleasedWhileItsRunIsLeavingDoesNotRunTwiceAtOnce) {
  submit();
  start_first();
  ASSERT_OK(act(pb::Act::HOLD, kFirst));
  ASSERT_OK(act(pb::Act::RELEASE, kFirst));
  turn();
  EXPECT_THAT(demands, IsEmpty());
  EXPECT_EQ(started(say(report_of({kFirst, 1}, end(pb::RunEnd::EVICTED)))), "1.0.2");
}

TEST_F(Schedd, AClaimIsReusedExceptWhileItIsRecalled) {
  const auto recall = [this](pb::AdChange::Kind kind) {
    pb::AdChanges changes;
    pb::AdChange& change = *changes.add_changes();
    change.set_type(pb::AD_TYPE_RECALL);
    change.set_name("recall1@home");
    change.set_kind(kind);
    change.set_attributes("Claims = \"claim6@home,claim7@home\"\n");
    dispatcher().hear(changes);
  };
  submit("Cmd = \"/x\"", 3);
  start_first();
  submit("Cmd = \"/y\"", 1, kBob);
  recall(pb::AdChange::REPLACE);
  recall(pb::AdChange::REMOVE);
  EXPECT_EQ(started(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED)))), "1.1.1");
  recall(pb::AdChange::REPLACE);
  const Outbox sent = say(report_of({{1, 1}, 1}, end(pb::RunEnd::EXITED)));
  EXPECT_TRUE(released(sent));
  EXPECT_EQ(started(sent), "nothing");
  EXPECT_THAT(claims, IsEmpty());
}

TEST_F(Schedd, AClaimIsChargedForWhatItsJobAskedAlsoAfterARestart) {
  submit("RequestCpus = 2\nAccountingGroup = \"lab.ann\"\nConcurrencyLimits = \"Solver:2\"");
  offer(7, "Requirements = true\nCpus = 1000000\n");
  for (int life = 0; life < 2; ++life) {
    const classad::ClassAd& claim = claims.at("claim7@home");
    EXPECT_EQ(claim.get_int("RequestCpus"), 2);
    EXPECT_EQ(claim.get_string("AccountingGroup"), "lab.ann");
    EXPECT_EQ(claim.get_string("ConcurrencyLimits"), "solver:2");
    restart();
    turn();
  }
}

TEST_F(Schedd, EditingARunningJobDoesNotChangeItsChargeAtTheNextRestart) {
  submit("RequestCpus = 2\nConcurrencyLimits = \"solver\"");
  offer();
  must(act(pb::Act::EDIT, kFirst, kAlice, "RequestCpus = 1\nConcurrencyLimits = \"\"\nAccountingGroup = \"bob\"\n"));
  turn();
  restart();
  turn();
  const classad::ClassAd& claim = claims.at("claim7@home");
  EXPECT_EQ(claim.get_int("RequestCpus"), 2);
  EXPECT_EQ(claim.get_string("ConcurrencyLimits"), "solver:1");
  EXPECT_FALSE(claim.contains("AccountingGroup"));
}

TEST_F(Schedd, ARequestThatDependsOnTheMachineIsChargedForWhatItWasGiven) {
  submit("RequestCpus = TARGET.Cpus / 2\nRequestGPUs = TARGET.GPUs - 1");
  offer(7, "Requirements = true\nDynamicSlot = true\nCpus = 8\nGPUs = 1\n");
  EXPECT_EQ(claims.at("claim7@home").get_int("RequestCpus"), 8);
  EXPECT_EQ(claims.at("claim7@home").get_int("RequestGPUs"), 1);
}

TEST_F(Schedd, ATransfersProgressShowsOnlyWhileItLasts) {
  submit();
  offer();
  pb::Report report;
  report.set_transfer(pb::Report::INPUT_STARTED);
  say(report_of({kFirst, 1}, report));
  pb::Report progress;
  progress.mutable_usage()->set_bytes_received(500);
  say(report_of({kFirst, 1}, progress));
  EXPECT_EQ(job(kFirst).ad.get_int("BytesTransferred"), 500);
  report.set_transfer(pb::Report::INPUT_FINISHED);
  say(report_of({kFirst, 1}, report));
  EXPECT_FALSE(job(kFirst).ad.contains("BytesTransferred"));
}

TEST_F(Schedd, ExitPolicy) {
  submit("OnExitRemove = ExitCode == 0\nOnExitHold = ExitCode == 9\nOnExitHoldReason = \"look\"");
  start_first();
  EXPECT_EQ(started(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED, 1)))), "1.0.2");
  say(report_of({kFirst, 2}, end(pb::RunEnd::EXITED, 9)));
  EXPECT_EQ(job(kFirst).ad.get_string("HoldReason"), "look");
  EXPECT_EQ(events(kFirst), "000 001 004 012");
}

TEST_F(Schedd, AJobThatOutgrowsItsMemoryIsTriedWithMore) {
  submit("RequestMemory = 100\nRetryRequestMemory = {400}");
  start_first();
  pb::Report over = end(pb::RunEnd::HELD);
  over.mutable_end()->set_hold_code(static_cast<int>(HoldCode::job_out_of_resources));
  over.mutable_end()->set_hold_subcode(102);
  EXPECT_TRUE(released(say(report_of({kFirst, 1}, over))));
  EXPECT_EQ(demands.begin()->second.get_int("RequestMemory"), 400);
}

TEST_F(Schedd, PeriodicPolicySeesTheRunningTimeAndEditsAtOnce) {
  submit("PeriodicHold = RemoteWallClockTime > Limit\nLimit = 100");
  start_first();
  pass(50s);
  turn();
  EXPECT_EQ(job(kFirst).status, JobStatus::running);
  ASSERT_OK(act(pb::Act::EDIT, kFirst, kAlice, "Limit = 10\n"));
  turn();
  EXPECT_EQ(job(kFirst).ad.get_int("HoldReasonCode"), 3);
}

TEST_F(Schedd, PoliciesThatUndoEachOtherDoNotSpin) {
  submit("PeriodicHold = true\nPeriodicRelease = true");
  EXPECT_EQ(events(kFirst), "000 012");
  pass(1s);
  turn();
  EXPECT_EQ(events(kFirst), "000 012 013 012");
}

TEST_F(Schedd, ADeferredJobWaitsAndIsHeldIfItMissesItsWindow) {
  submit("DeferralTime = time() + 100\nDeferralWindow = 20");
  EXPECT_THAT(demands, IsEmpty());
  pass(100s);
  turn();
  EXPECT_EQ(demands.size(), 1);
  pass(21s);
  turn();
  EXPECT_THAT(job(kFirst).ad.get_string("HoldReason").value_or(""), HasSubstr("missed its deferral time"));
  ASSERT_OK(act(pb::Act::RELEASE, kFirst));
  turn();
  EXPECT_EQ(demands.size(), 1);
}

TEST_F(Schedd, ACronJobRunsAgainAtItsNextTime) {
  submit("CronMinute = \"*\"\nOnExitRemove = false");
  const UnixTime first = job(kFirst).ad.get_int("DeferralTime").value();
  pass(std::chrono::seconds(first - context().now.wall));
  turn();
  start_first();
  EXPECT_TRUE(released(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED)))));
  EXPECT_EQ(job(kFirst).ad.get_int("DeferralTime"), first + 60);
}

TEST_F(Schedd, FailingRunsBackOffAndPreferAnotherMachine) {
  submit();
  for (std::uint32_t run = 1; run <= 3; ++run) {
    ASSERT_EQ(started(offer(run)), fmt::format("1.0.{}", run));
    say(report_of({kFirst, run}, end(pb::RunEnd::FAILED), run));
  }
  EXPECT_THAT(demands, IsEmpty());
  pass(2s);
  turn();
  const classad::ClassAd there = *classad::decode("Machine = \"ws\"\n");
  EXPECT_LT(demands.begin()->second.get_real("Rank", &there), 0);
}

TEST_F(Schedd, SettingTheWallClockBackDelaysNeitherARetryNorPolicy) {
  submit();
  for (std::uint32_t run = 1; run <= 3; ++run) {
    offer(run);
    say(report_of({kFirst, run}, end(pb::RunEnd::FAILED), run));
  }
  submit(fmt::format("Requirements = false\nPeriodicRemove = time() < {}", context().now.wall - 60));
  context().now.wall -= 3600;
  turn();
  EXPECT_THAT(history(), ElementsAre("2.0"));
  EXPECT_THAT(demands, IsEmpty());
  pass(2s);
  turn();
  EXPECT_EQ(demands.size(), 1);
}

TEST_F(Schedd, ARunCutShortWhileSendingOutputIsRememberedUntilThatIsDeleted) {
  submit();
  start_first();
  pb::Report sending;
  sending.set_transfer(pb::Report::OUTPUT_STARTED);
  say(report_of({kFirst, 1}, sending));
  say(report_of({kFirst, 1}, end(pb::RunEnd::EVICTED)));
  restart();
  const std::vector<pb::ToShadow> repeated = settles(turn());
  ASSERT_EQ(repeated.size(), 1);
  EXPECT_FALSE(repeated[0].settle().clean());
  settle({kFirst, 1});
  EXPECT_EQ(started(offer(8)), "1.0.2");
}

TEST_F(Schedd, LateMaterializationSurvivesARestart) {
  submit("JobMaterializeLimit = 2", 5);
  ASSERT_OK(act(pb::Act::REMOVE, kFirst));
  turn();
  restart();
  turn();
  EXPECT_EQ(queue().totals()[JobStatus::idle], 2);
  EXPECT_EQ(events({1, 2}), "000");
  EXPECT_EQ(events({1, 3}), "");
  EXPECT_EQ(must(act(pb::Act::REMOVE, {1, -1})).done(), 2);
  turn();
  EXPECT_THAT(queue().jobs(), IsEmpty());
}

TEST_F(Schedd, MailGoesOnlyToThoseWhoAsk) {
  submit("JobNotification = 3\nNotifyUser = \"a@b\"", 2);
  start_first();
  const auto mail = [](const Outbox& sent) { return those<pb::ToShadow>(sent.shadows, &pb::ToShadow::has_mail); };
  EXPECT_THAT(mail(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED, 0)))), IsEmpty());
  EXPECT_EQ(mail(say(report_of({{1, 1}, 1}, end(pb::RunEnd::EXITED, 2)))).at(0).mail().subject(),
            "[Gleaner] Job 1.1 exited with status 2");
}

TEST_F(Schedd, ALongListingComesInBatches) {
  submit("Cmd = \"/x\"\nUserLog = \"\"", 5000);
  pb::JobQuery query;
  query.mutable_selection()->set_constraint("ProcId % 2 == 0");
  query.add_projection("ProcId");
  Listing listing = must(Listing::of(query));
  context().turn_is_over = [seen = 0]() mutable { return ++seen == 400; };
  pb::JobBatch batch = listing.next(queue(), kAlice, context().settings);
  int listed = batch.ads_size();
  EXPECT_EQ(listed, 200) << "the turn is over";
  while (!batch.last()) {
    batch = listing.next(queue(), kAlice, context().settings);
    EXPECT_LT(batch.ads_size(), 2300) << "a batch has a limit of its own";
    listed += batch.ads_size();
  }
  EXPECT_EQ(listed, 2500);
  EXPECT_EQ(batch.selected().idle(), 2500);
  EXPECT_EQ(batch.everyone().idle(), 5000);
}

TEST_F(Schedd, LongWorkGoesOnInLaterTurns) {
  submit("Cmd = \"/x\"", 3);
  context().turn_is_over = [] { return true; };
  EXPECT_EQ(must(act(pb::Act::REMOVE, {1, -1})).done(), 3);
  for (const std::size_t left : {2, 1, 0}) {
    EXPECT_EQ(dispatcher().next_deadline(), context().now.boot);
    turn();
    EXPECT_EQ(queue().jobs().size(), left);
  }
}

TEST_F(Schedd, TheHistoryIsListedInFewTurnsEvenIfEachIsOverAtOnce) {
  constexpr int kJobs = 700;
  submit("Cmd = \"/x\"", kJobs);
  must(act(pb::Act::REMOVE, {1, -1}));
  turn();
  context().turn_is_over = [] { return true; };
  pb::JobQuery query;
  query.set_history(true);
  query.add_projection("Cmd");
  Listing listing = must(Listing::of(query));
  std::vector<std::string> ads;
  int turns = 0;
  for (bool last = false; !last; ++turns) {
    const pb::JobBatch batch = must(listing.next(store, context()));
    ads.insert(ads.end(), batch.ads().begin(), batch.ads().end());
    last = batch.last();
  }
  EXPECT_EQ(ads, std::vector<std::string>(kJobs, "Cmd = \"/x\"\n"));
  EXPECT_LT(turns, 10);
}

TEST_F(Schedd, NoReasonOrEditMakesAJobTooLargeToReadBack) {
  const std::string big = "\"" + std::string(kMaxJobAdBytes * 2 / 3, 'x') + "\"\n";
  submit("PeriodicHold = true\nPeriodicHoldReason = strcat(A, A, A, A)\nA = " + big);
  EXPECT_EQ(must(act(pb::Act::EDIT, kFirst, kAlice, "B = " + big)).done(), 1);
  EXPECT_EQ(must(act(pb::Act::EDIT, kFirst, kAlice, "C = " + big)).wrong_state(), 1);
  turn();
  restart();
  EXPECT_EQ(job(kFirst).ad.get_string("HoldReason").value_or("").size(), 4096);
}

TEST_F(Schedd, ADamagedRecordIsKeptAndStopsNoOtherJob) {
  submit("Cmd = \"/x\"", 2);
  ASSERT_OK(store.commit({.jobs = {{.id = kFirst, .ad = "= nonsense"}}}, 10));
  restart();
  turn();
  EXPECT_THAT(damaged, ElementsAre(kFirst));
  EXPECT_EQ(started(offer()), "1.1.1");
  EXPECT_TRUE(store.may_have(kFirst));
}

TEST_F(Schedd, AClaimHasAWorkingLife) {
  submit("Cmd = \"/x\"", 2);
  start_first();
  pass(1200s);
  EXPECT_TRUE(released(say(report_of({kFirst, 1}, end(pb::RunEnd::EXITED)))));
}

class SmallSchedd : public Schedd {
 protected:
  SmallSchedd() : Schedd("MAX_HISTORY_JOBS = 3\nMAX_JOBS_SUBMITTED = 4") {}
};

TEST_F(SmallSchedd, TheQueueAndTheHistoryHaveLimitsAndIdsAreNotReused) {
  EXPECT_THAT(try_submit("", std::vector<std::string>(5)).error().remedy, HasSubstr("MAX_JOBS_SUBMITTED"));
  for (const int cluster : {2, 3}) {
    submit("Cmd = \"/x\"", 2, cluster == 2 ? kAlice : kBob);
    ASSERT_OK(act(pb::Act::REMOVE, {cluster, -1}, {0, "root"}));
    turn();
  }
  EXPECT_THAT(history({.rows = 9}), ElementsAre("3.1", "3.0", "2.1"));
  EXPECT_THAT(history({.owner = "alice", .rows = 9}), ElementsAre("2.1"));
  EXPECT_THAT(history({.id = JobId{3, -1}, .oldest_first = true, .rows = 1}), ElementsAre("3.0"));
  restart();
  EXPECT_EQ(must(queue().reserve_cluster()), 4);
}

}  // namespace
}  // namespace gleaner::schedd
