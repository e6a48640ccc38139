// Both sides of the claim protocol, with a link that breaks and daemons that crash at seeded moments.
#include <random>

#include "startd/claims.h"
#include "tests/schedd/test_schedd.h"

namespace gleaner::schedd {
namespace {

using test::must;

class World {
 public:
  static constexpr int kJobs = 12;

  explicit World(unsigned seed)
      : random_(seed),
        config_(must(config::Config::from_text("NUM_CPUS = 3\nMEMORY = 3000"))),
        settings_(must(startd::Settings::from(config_, "ws"))) {
    schedd.submit("JobLeaseDuration = 40", kJobs);
    restart_startd();
  }

  void step(bool with_faults) {
    switch (random_() % (with_faults ? 44 : 40) / 4) {
      case 0:
        return match();
      case 1:
      case 2:
        return deliver_to_schedd();
      case 3:
      case 4:
        return deliver_to_startd();
      case 5:
        return schedd_turn();
      case 6:
        return end_a_run();
      case 7:
        return shadow_works();
      case 8:
        return connect();
      case 9:
        return pass(1s);
      default:
        return fault();
    }
  }

  TestSchedd schedd;
  std::map<JobId, std::set<std::uint32_t>> committed;  // The runs whose output a shadow was told to put in place.

 private:
  Now now() { return schedd.context().now; }

  void fault() {
    const unsigned kind = random_() % 12;
    if (kind > 3) return;
    if (kind == 3) return pass(25s);
    if (linked_) claims_->link_lost("home");
    if (linked_ && kind != 1) schedd.dispatcher().link_lost("ws", "broken");
    linked_ = false;
    to_schedd_.clear();
    to_startd_.clear();
    if (kind == 1) {
      schedd.restart();
      settles_.clear();
    }
    if (kind == 2) restart_startd();
  }

  void restart_startd() {
    running_.clear();
    claims_.reset();
    slots_.emplace(settings_, must(startd::read_layout(config_, 1 << 20)), classad::ClassAd(), now().wall);
    claims_.emplace(settings_, *slots_,
                    [this] { return startd::Claims::Secret{ClaimId{++last_claim_}, std::string(32, 'k')}; });
    claims_->recall("home", schedd.context().settings.address, now());
  }

  void connect() {
    if (linked_) return;
    schedd_turn();
    linked_ = true;
    claims_->recall("home", schedd.context().settings.address, now());
    claims_->link_opened("home", now());
    startd_acts();
  }

  void pass(std::chrono::seconds time) {
    schedd.pass(time);
    claims_->recall("home", schedd.context().settings.address, now());
    claims_->advance(now());
    startd_acts();
  }

  void match() {
    if (schedd.demands.empty()) return;
    pb::Match match;
    match.set_slot("slot1@ws");
    match.set_demand(schedd.demands.begin()->first);
    match.set_demand_ad(classad::encode(schedd.demands.begin()->second));
    match.set_count(2);
    claims_->match(match, now());
    startd_acts();
  }

  void deliver_to_schedd() {
    for (; !to_schedd_.empty() && random_() % 4 != 0; to_schedd_.pop_front())
      schedd.dispatcher().handle("ws", to_schedd_.front());
  }

  void deliver_to_startd() {
    for (; !to_startd_.empty() && random_() % 4 != 0; to_startd_.pop_front())
      claims_->handle("home", to_startd_.front(), now());
    startd_acts();
  }

  void schedd_turn() {
    const Outbox sent = schedd.turn();
    for (const auto& messages : {sent.echoes, sent.workstations}) {
      for (const auto& [host, message] : messages) {
        if (linked_) to_startd_.push_back(message);
      }
    }
    for (const auto& [user, message] : sent.shadows) {
      if (!message.has_settle()) continue;
      const RunId run = wire::from_wire(message.settle().run());
      if (!message.settle().staged_outputs().empty()) committed[run.job].insert(run.number);
      settles_.push_back(run);
    }
  }

  void shadow_works() {
    for (const RunId& run : std::exchange(settles_, {})) {
      pb::FromShadow message;
      wire::to_wire(run, message.mutable_settled()->mutable_run());
      schedd.dispatcher().handle(kAlice.uid, message);
    }
  }

  void end_a_run(std::optional<ClaimId> killed = {}) {
    if (running_.empty()) return;
    const auto ended = running_.extract(
        killed ? running_.find(*killed) : std::next(running_.begin(), static_cast<int>(random_() % running_.size())));
    pb::Report report;
    report.mutable_end()->set_kind(killed ? pb::RunEnd::EVICTED : pb::RunEnd::EXITED);
    if (!killed) report.mutable_end()->set_staged_outputs("output");
    claims_->report(ended.key(), ended.mapped(), report, now());
    startd_acts();
  }

  void startd_acts() {
    for (const startd::Action& action : claims_->take_actions()) {
      if (const auto* tell = std::get_if<startd::Tell>(&action); tell != nullptr && linked_)
        to_schedd_.push_back(tell->message);
      if (const auto* order = std::get_if<startd::OrderRun>(&action);
          order != nullptr && running_.contains(order->claim)) {
        end_a_run(order->claim);
      }
      if (const auto* start = std::get_if<startd::StartRun>(&action)) {
        EXPECT_TRUE(ever_started_.insert(start->run).second) << start->run.text() << " was started twice";
        EXPECT_TRUE(running_.emplace(start->claim, start->run).second) << "two runs on one claim";
        EXPECT_LE(running_.size(), 3);
      }
    }
  }

  std::mt19937 random_;
  config::Config config_;
  startd::Settings settings_;
  std::optional<startd::Slots> slots_;
  std::optional<startd::Claims> claims_;
  std::uint64_t last_claim_ = 0;
  bool linked_ = false;
  std::deque<pb::FromWorkstation> to_schedd_;
  std::deque<pb::ToWorkstation> to_startd_;
  std::vector<RunId> settles_;
  std::map<ClaimId, RunId> running_;
  std::set<RunId> ever_started_;
};

TEST(ClaimProtocol, EveryJobFinishesExactlyOnceWhateverBreaks) {
  for (unsigned seed = 1; seed <= 25; ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    for (int step = 0; step < 50'000 && (step < 400 || world.schedd.queue().totals() != Totals()); ++step)
      world.step(step < 400);
    world.schedd.turn();
    ASSERT_EQ(world.schedd.history().size(), World::kJobs) << world.schedd.log;
    for (int proc = 0; proc < World::kJobs; ++proc) {
      const JobId id{1, proc};
      EXPECT_EQ(world.committed[id].size(), 1) << id.text();
      const std::string events = world.schedd.events(id);
      EXPECT_EQ(events.find("005"), events.size() - 3) << events;
    }
  }
}

}  // namespace
}  // namespace gleaner::schedd
