// Runs' records, from the schedd's state machines through a real database to the answers that tools get.
#include "schedd/run_record.h"
#include "schedd/use_report.h"
#include "tests/schedd/test_schedd.h"
#include "wire/use.h"

namespace gleaner::schedd {
namespace {

constexpr UnixTime kBegan = 1'700'000'000;  // TestSchedd's clock at first.
constexpr JobId kCharged{1, 0};

pb::UseQuery between(std::vector<UnixTime> edges) {
  pb::UseQuery query;
  query.mutable_edges()->Add(edges.begin(), edges.end());
  return query;
}

// Kept, lost, discarded, suspended and running.
std::string parts_of(const pb::Seconds& seconds) {
  return fmt::format("{} {} {} {} {}", seconds.kept(), seconds.lost(), seconds.discarded(), seconds.suspended(),
                     seconds.running());
}

pb::RunRecord finished_run(int cluster, UnixTime started, UnixTime ended, const std::string& user = "alice") {
  pb::RunRecord run;
  wire::to_wire(RunId{{cluster, 0}, 1}, run.mutable_id());
  run.set_user(user);
  run.set_started(started);
  run.set_ended(ended);
  run.set_kept_until(ended);
  run.set_ending(pb::RunRecord::EXITED);
  run.add_shares()->set_machine("ws");
  run.mutable_shares(0)->set_cpus(1);
  return run;
}

class Usage : public testing::Test, public TestSchedd {
 protected:
  void start(const std::string& host = "ws", const std::string& slot = "Cpus = 1\n") {
    pb::FromWorkstation message;
    message.mutable_offer()->set_claim(++claim_);
    message.mutable_offer()->set_key(std::string(32, 'k'));
    message.mutable_offer()->set_demand(demands.begin()->first);
    message.mutable_offer()->set_slot_ad(fmt::format("Name = \"slot1_1@{}\"\nRequirements = true\n{}", host, slot));
    host_ = host;
    dispatcher().handle(host_, message);
    turn();
  }

  // What the workstation says of the first job's run, `seconds` later.
  void report_after(int seconds, const std::function<void(pb::Report&)>& fill) {
    pass(std::chrono::seconds(seconds));
    pb::FromWorkstation message;
    message.mutable_report()->set_claim(claim_);
    message.mutable_report()->set_sequence(++sequence_);
    wire::to_wire(job(kCharged).run_id(), message.mutable_report()->mutable_run());
    fill(*message.mutable_report()->mutable_report());
    dispatcher().handle(host_, message);
    turn();
  }
  void checkpoint_after(int seconds) {
    report_after(seconds, [](pb::Report& report) { report.mutable_checkpointed()->set_image_bytes(1); });
  }
  void suspend_after(int seconds) {
    report_after(seconds, [](pb::Report& report) { report.set_suspended_processes(1); });
  }
  void resume_after(int seconds) {
    report_after(seconds, [](pb::Report& report) { report.set_resumed(true); });
  }
  void end_after(int seconds, pb::RunEnd::Kind kind, bool checkpointed = false) {
    report_after(seconds, [&](pb::Report& report) {
      report.mutable_end()->set_kind(kind);
      report.mutable_end()->set_checkpointed(checkpointed);
    });
  }

  pb::FromSchedd finish(UseReport& report) {
    while (!report.has_read_queue()) test::must(report.read_queue(queue(), context()));
    std::optional<pb::FromSchedd> reply;
    while (!reply) reply = test::must(report.read_ledger(store, context()));
    return *reply;
  }
  pb::UseBatch use(const pb::UseQuery& query) {
    UseReport report = test::must(UseReport::of_use(query));
    return finish(report).use();
  }
  std::string cores(UnixTime since = 0, UnixTime until = 2 * kBegan) {
    const pb::UseBatch batch = use(between({since, until}));
    return batch.uses().empty() ? "nothing" : parts_of(batch.uses(0).cores());
  }
  pb::RunRecords runs(JobId id) {
    pb::RunsQuery query;
    wire::to_wire(id, query.mutable_job());
    UseReport report = UseReport::of_runs(query);
    return finish(report).runs();
  }
  // So many runs of a minute each, one after another.
  Transaction minutes(int first, int count) {
    Transaction changes;
    for (int i = first; i < first + count; ++i) {
      const UnixTime started = kBegan + UnixTime{60} * i;
      changes.runs.push_back(finished_run(i + 1, started, started + 60, i % 2 == 0 ? "alice" : "bob"));
    }
    return changes;
  }

 private:
  std::string host_;
  std::uint64_t claim_ = 0, sequence_ = 0;
};

TEST_F(Usage, WorkSinceTheLastCheckpointIsLostAndSuspensionIsNeither) {
  submit();
  start("ws", "Cpus = 2\nGPUs = 1\n");
  suspend_after(10);
  resume_after(5);
  checkpoint_after(85);
  suspend_after(30);
  pass(20s);
  EXPECT_EQ(cores(), "190 0 0 50 60");
  restart();
  end_after(0, pb::RunEnd::EVICTED);
  EXPECT_EQ(cores(), "190 60 0 50 0");
  EXPECT_EQ(parts_of(use(between({0, 2 * kBegan})).uses(0).gpus()), "95 30 0 25 0");
  EXPECT_EQ(cores(kBegan + 12, kBegan + 110), "170 20 0 6 0");
  EXPECT_EQ(cores(kBegan + 150), "nothing");
  EXPECT_EQ(cores(0, kBegan), "nothing");
}

TEST_F(Usage, HowARunEndsDecidesWhatBecomesOfItsWork) {
  const struct {
    std::optional<pb::Act::Action> act;
    pb::RunEnd::Kind kind;
    bool checkpointed;
    pb::RunRecord::Ending ending;
    const char* parts;
  } cases[] = {
      {{}, pb::RunEnd::EVICTED, true, pb::RunRecord::EVICTED, "10 0 0 0 0"},
      {{}, pb::RunEnd::FAILED, false, pb::RunRecord::FAILED, "0 10 0 0 0"},
      {{}, pb::RunEnd::HELD, false, pb::RunRecord::HELD, "0 0 10 0 0"},
      {pb::Act::HOLD, pb::RunEnd::EVICTED, true, pb::RunRecord::HELD, "10 0 0 0 0"},
      {pb::Act::HOLD, pb::RunEnd::EXITED, false, pb::RunRecord::HELD, "0 0 10 0 0"},
      {pb::Act::REMOVE, pb::RunEnd::EVICTED, false, pb::RunRecord::REMOVED, "0 0 10 0 0"},
  };
  submit();
  for (const auto& c : cases) {
    const UnixTime since = context().now.wall;
    if (!job(kCharged).run) start(fmt::format("ws{}", since));
    if (c.act) test::must(act(*c.act, kCharged));
    const auto number = static_cast<int>(job(kCharged).runs);
    end_after(10, c.kind, c.checkpointed);
    EXPECT_EQ(cores(since, since + 10), c.parts) << number;
    EXPECT_EQ(runs(kCharged).runs(number - 1).ending(), c.ending) << number;
    test::must(act(pb::Act::RELEASE, kCharged));
    turn();
  }
}

TEST_F(Usage, AJobsRunsTellOfItsMovesAndOutliveIt) {
  submit("AcctGroup = \"biology\"\nAccountingGroup = \"physics.theory.alice\"");
  start("ws1");
  checkpoint_after(40);
  dispatcher().link_lost("ws1", "gone");
  pass(10'000s);
  turn();  // The lease runs out.
  pb::FromShadow settled;
  wire::to_wire(job(kCharged).run_id(), settled.mutable_settled()->mutable_run());
  dispatcher().handle(kAlice.uid, settled);
  turn();
  start("ws2");
  pass(7s);
  pb::RunRecords told = runs({1, -1});
  ASSERT_EQ(told.runs_size(), 2);
  EXPECT_EQ(told.runs(0).shares(0).machine(), "ws1");
  EXPECT_THAT(told.runs(0).checkpoints(), testing::ElementsAre(kBegan + 40));
  EXPECT_EQ(told.runs(0).ending(), pb::RunRecord::LOST);
  EXPECT_EQ(told.runs(1).shares(0).machine(), "ws2");
  EXPECT_EQ(told.runs(1).ending(), pb::RunRecord::RUNNING);
  EXPECT_EQ(told.runs(1).ended() - told.runs(1).started(), 7);

  end_after(1, pb::RunEnd::EXITED);
  ASSERT_EQ(queue().find(kCharged), nullptr);
  told = runs(kCharged);
  ASSERT_EQ(told.runs_size(), 2);
  EXPECT_EQ(told.runs(1).ending(), pb::RunRecord::EXITED);
  EXPECT_EQ(told.runs(1).user(), "alice");

  pb::UseQuery query = between({0, 2 * kBegan});
  query.set_by_machine(true);
  query.set_by_group(true);
  query.add_groups("Physics");
  const pb::UseBatch batch = use(query);
  ASSERT_EQ(batch.uses_size(), 2);
  EXPECT_EQ(batch.uses(1).group() + " " + batch.uses(1).machine(), "physics.theory ws2");
  EXPECT_EQ(parts_of(batch.uses(1).cores()), "8 0 0 0 0");
  query.set_groups(0, "phys");
  EXPECT_EQ(use(query).uses_size(), 0);
}

TEST_F(Usage, ARunThatEndsDuringAReportCountsOnce) {
  submit();
  start();
  pass(10s);
  UseReport report = test::must(UseReport::of_use(between({0, 2 * kBegan})));
  ASSERT_TRUE(test::must(report.read_queue(queue(), context())));
  end_after(0, pb::RunEnd::EXITED);
  EXPECT_EQ(parts_of(finish(report).use().uses(0).cores()), "0 0 0 0 10");
  EXPECT_EQ(cores(), "10 0 0 0 0");
}

TEST_F(Usage, PeriodsShareARunThatStraddlesThem) {
  Transaction changes;
  changes.runs.push_back(finished_run(1, 150, 420));
  changes.runs[0].add_shares()->set_cpus(2);
  ASSERT_OK(store.commit(changes, 10));
  std::vector<std::pair<UnixTime, double>> kept;
  const pb::UseBatch batch = use(between({0, 100, 200, 300, 400, 500, 600}));
  for (const pb::Use& sum : batch.uses()) kept.emplace_back(sum.since(), sum.cores().kept());
  EXPECT_EQ(kept, (decltype(kept){{100, 150}, {200, 300}, {300, 300}, {400, 60}}));
  for (const auto& edges : std::vector<std::vector<UnixTime>>{{}, {5}, {5, 5}, {1, 3, 2}, {-1, 4}, {0, INT64_MAX}}) {
    EXPECT_FALSE(UseReport::of_use(between(edges)));
  }
}

TEST_F(Usage, OldRunsLoseTheirDetailAndKeepTheirTotals) {
  constexpr int kRuns = 3000;  // Some two days.
  for (int first = 0; first < kRuns; first += 300) {
    // A commit that was reported as failed may have gone through.
    for (int attempt = 0; attempt < 2; ++attempt) ASSERT_OK(store.commit(minutes(first, 300), 10));
  }
  EXPECT_EQ(runs({kRuns - 300 - kRunsFoldedTogether, 0}).runs_size(), 0);
  EXPECT_EQ(runs({kRuns, 0}).runs_size(), 1);
  pb::UseQuery query = between({0, 2 * kBegan});
  query.add_users("bob");
  EXPECT_EQ(use(query).uses(0).cores().kept(), kRuns * 30);
  EXPECT_FALSE(use(query).estimated());

  const pb::UseBatch halves = use(between({0, kBegan + 86'401, 2 * kBegan}));
  EXPECT_TRUE(halves.estimated());
  EXPECT_NEAR(halves.uses(0).cores().kept() + halves.uses(1).cores().kept(), kRuns * 60, 1e-6);
}

TEST_F(Usage, FoldingDuringAReportChangesNothingInIt) {
  ASSERT_OK(store.commit(minutes(0, 1000), 1000));
  context().turn_is_over = [] { return true; };
  UseReport report = test::must(UseReport::of_use(between({0, kBegan + 60'000})));
  ASSERT_TRUE(test::must(report.read_queue(queue(), context())));
  for (int page = 0; page < 2; ++page) ASSERT_FALSE(test::must(report.read_ledger(store, context())));
  ASSERT_OK(store.commit(minutes(1000, 1), 1));
  EXPECT_EQ(parts_of(finish(report).use().uses(0).cores()), "60000 0 0 0 0");
}

TEST_F(Usage, RunsThatEndInOneSecondSpanPages) {
  Transaction changes;
  for (int cluster = 1; cluster <= 700; ++cluster) changes.runs.push_back(finished_run(cluster, 5, 6));
  ASSERT_OK(store.commit(changes, 1000));
  EXPECT_EQ(cores(), "700 0 0 0 0");
}

TEST(UseSums, AMachineIsFoundWithOrWithoutItsDomain) {
  pb::RunRecord run = finished_run(1, 10, 20);
  run.mutable_shares(0)->set_machine("ws10.lab");
  for (const auto& [name, rows] : {std::pair{"WS10.lab", 1}, {"ws10", 1}, {"ws1", 0}}) {
    pb::UseQuery query = between({0, 100});
    query.add_machines(name);
    UseSums sums = test::must(UseSums::of(query));
    test::must(sums.add(run));
    EXPECT_EQ(sums.take(SIZE_MAX).uses_size(), rows) << name;
  }
}

TEST(RunRecord, LongListsAreThinnedAndKeepTheirTotals) {
  pb::RunRecord record;
  for (UnixTime at = 0; at < 10'000; at += 10) {
    record_checkpoint(record, at);
    record_suspension(record, at, at + 3);
  }
  EXPECT_EQ(record.checkpoints_size(), kMostRecordedMoments);
  EXPECT_EQ(record.checkpoint_count(), 1000);
  EXPECT_EQ(*record.checkpoints().rbegin(), 9990);
  EXPECT_EQ(record.suspensions_size(), kMostRecordedMoments);
  std::int64_t suspended = 0;
  for (const auto& pause : record.suspensions()) suspended += pause.seconds();
  EXPECT_EQ(suspended, 3000);
}

// What the first format's schedd left: a running job, one in the history, a claim and an event.
constexpr const char* kFirstFormat[] = {R"sql(
  CREATE TABLE state (last_cluster INTEGER NOT NULL, boot_id BLOB NOT NULL);
  CREATE TABLE clusters (id INTEGER PRIMARY KEY, user INTEGER NOT NULL, ad BLOB NOT NULL);
  CREATE TABLE jobs (id INTEGER PRIMARY KEY, dormant INTEGER NOT NULL, runs INTEGER NOT NULL, ad BLOB NOT NULL,
                     run BLOB NOT NULL);
  CREATE TABLE history (position INTEGER PRIMARY KEY, id INTEGER NOT NULL, owner BLOB NOT NULL, ad BLOB NOT NULL);
  CREATE INDEX history_by_id ON history (id);
  CREATE INDEX history_by_owner ON history (owner);
  CREATE TABLE claims (id INTEGER PRIMARY KEY, claim BLOB NOT NULL);
  CREATE TABLE events (user INTEGER NOT NULL, sequence INTEGER NOT NULL, path BLOB NOT NULL, text BLOB NOT NULL,
                       PRIMARY KEY (user, sequence)) WITHOUT ROWID;
  INSERT INTO state VALUES (1, 'boot');
  INSERT INTO clusters VALUES (1, 1000, 'Owner = "alice"' || char(10));
  -- Run 1, on claim 7 at "ws", started at 100.
  INSERT INTO jobs VALUES (4294967296, 0, 1, 'JobStatus = 2' || char(10) || 'CpusProvisioned = 4' || char(10),
                           x'080110071a0277733864');
  INSERT INTO history VALUES (1, 4294967297, 'alice', 'JobStatus = 4' || char(10));
  INSERT INTO claims VALUES (7, x'0807');
  INSERT INTO events VALUES (1000, 3, '/log', 'text');
)sql"};

TEST(StoredQueue, TheFirstFormatOpensWholeAndItsLiveRunsAreCharged) {
  const test::TempDir dir;
  ASSERT_OK(Database::open(dir / "queue.db", kFirstFormat));
  Store store = test::must(Store::open(dir / "queue.db"));
  Snapshot snapshot = test::must(store.load());
  EXPECT_EQ(snapshot.last_cluster, 1);
  EXPECT_EQ(snapshot.boot_id, "boot");
  EXPECT_THAT(snapshot.claims, testing::ElementsAre("\x08\x07"));
  EXPECT_EQ(snapshot.events.at(0).text, "text");
  std::vector<std::string> history;
  ASSERT_OK(store.read_history({.rows = 10}, [&history](const HistoryRow& row) {
    history.push_back(row.id.text());
    return Status();
  }));
  EXPECT_THAT(history, testing::ElementsAre("1.1"));

  Context context;
  Queue queue(context);
  ASSERT_THAT(queue.restore(snapshot), testing::IsEmpty());
  const Job& job = *queue.find(kCharged);
  Transaction changes;
  changes.runs.push_back(record_of(job, *job.run, 110));
  ASSERT_OK(store.commit(changes, 10));
  std::string charged;
  ASSERT_OK(store.read_runs(kCharged, [&charged](const pb::RunRecord& run) {
    charged = fmt::format("{} {} {} {}", run.user(), run.shares(0).machine(), run.shares(0).cpus(), run.started());
    return true;
  }));
  EXPECT_EQ(charged, "alice ws 4 100");
}

}  // namespace
}  // namespace gleaner::schedd
