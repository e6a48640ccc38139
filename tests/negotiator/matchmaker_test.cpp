#include "negotiator/matchmaker.h"

#include <fmt/core.h>

#include <deque>
#include <random>

#include "classad/match.h"
#include "classad/parse.h"
#include "tests/support/testing.h"

namespace gleaner::negotiator {
namespace {

using classad::ClassAd;
using testing::ElementsAre;

ClassAd ad(std::string_view attributes) { return *classad::parse_ad(fmt::format("[{}]", attributes)); }

ClassAd slot_ad(std::string_view differences) {
  ClassAd made = ad(R"(State = "Unclaimed"; PartitionableSlot = true; Cpus = 4; Memory = 4096; Disk = 1000;
                       Requirements = true)");
  made.update(ad(differences));
  return made;
}

ClassAd demand_ad(std::string_view differences) {
  ClassAd made = ad(R"(User = "ada"; IdleJobs = 1; RequestCpus = 1; RequestMemory = 128; Requirements = true)");
  made.update(ad(differences));
  return made;
}

class Matchmaking : public testing::Test {
 protected:
  void slot(const std::string& name, std::string_view text = "") { maker_.change_slot(name, {true, slot_ad(text)}); }
  void demand(const std::string& name, std::string_view text = "") {
    maker_.change_demand(name, {true, demand_ad(text)});
  }
  void update_slot(const std::string& name, std::string_view text) { maker_.change_slot(name, {false, ad(text)}); }
  void update_demand(const std::string& name, std::string_view text) { maker_.change_demand(name, {false, ad(text)}); }

  // "DEMAND>SLOT*COUNT ..."
  std::string matches(Duration later = {}) {
    now_ += later;
    pass_ = maker_.negotiate({now_, whole_seconds(now_.time_since_epoch())});
    std::string text;
    for (const Match& match : pass_.matches) {
      text += fmt::format("{}{}>{}*{}", text.empty() ? "" : " ", match.demand, match.slot, match.count);
      last_ = match;
    }
    return text;
  }
  void startd_makes(int claims) { maker_.startd_answered(last_.id, last_.slot, claims, now_); }
  void schedd_takes(bool taken) { maker_.schedd_answered(last_.id, last_.demand, taken, now_); }

  Matchmaker maker_;
  Time now_;
  Pass pass_;
  Match last_;
};

TEST_F(Matchmaking, OfTheJobsThatAMachinePrefersEquallyTheFirstInLineGetsIt) {
  for (int first = 0; first < 8; ++first) {
    maker_ = Matchmaker();
    slot("s", "Cpus = 1; Rank = TARGET.Tier");
    demand("low", "Tier = 0; JobPrio = 9");
    for (int each = 0; each < 8; ++each)
      demand(std::to_string(each), fmt::format("Tier = 1; JobPrio = {}", each == first ? 1 : 0));
    EXPECT_EQ(matches(), fmt::format("{}>s*1", first));
  }
}

class Displacing : public Matchmaking {
 protected:
  void piece(const std::string& name, std::string_view text) {
    slot(name, fmt::format(R"(PartitionableSlot = false; DynamicSlot = true; State = "Claimed"; Cpus = 1; Memory = 128;
                              Rank = TARGET.Tier; CurrentRank = 1; {})",
                           text));
  }
  void full_machine() {
    slot("slot1@a", "Cpus = 0; Memory = 0; Rank = TARGET.Tier");
    piece("slot1_1@a", "JobStart = 1");
    piece("slot1_2@a", "JobStart = 2");
    piece("slot1_3@a", "CurrentRank = 2; Memory = 2000");
    piece("slot1_4@a", "CurrentRank = 5");
  }
  static constexpr std::string_view kPromised = R"(PreemptingRank = 3; PromisedTo = "d")";
};

TEST_F(Displacing, TakesTheFewestAndLeastFavouredPieces) {
  const std::pair<std::string_view, std::vector<std::string>> cases[] = {
      {"Tier = 1", {}},
      {"Tier = 3", {"slot1_2@a"}},
      {"Tier = 3; RequestCpus = 2", {"slot1_2@a", "slot1_1@a"}},
      {"Tier = 3; RequestMemory = 1000", {"slot1_3@a"}},
      {"Tier = 3; RequestCpus = 4", {}},
      {"Tier = 3; Requirements = TARGET.Cpus > 2", {"slot1_2@a", "slot1_1@a", "slot1_3@a"}},
      {"Tier = 3; Requirements = false", {}},
  };
  for (const auto& [job, want] : cases) {
    maker_ = Matchmaker();
    last_ = {};
    full_machine();
    demand("d", job);
    EXPECT_EQ(matches(), want.empty() ? "" : "d>slot1@a*1") << job;
    EXPECT_EQ(last_.displaced, want) << job;
  }
}

TEST_F(Displacing, WaitsUntilNoSlotIsFreeAndSparesAMachineThatIsNotOpen) {
  full_machine();
  slot("slot1@b", "Cpus = 1");
  slot("slot1@c",
       R"(PartitionableSlot = false; State = "Claimed"; Rank = TARGET.Tier; CurrentRank = 0; Draining = true)");
  update_slot("slot1@a", R"(State = "Owner")");
  demand("d", "Tier = 3; IdleJobs = 2");
  EXPECT_EQ(matches(), "d>slot1@b*1");
  update_slot("slot1@c", "Draining = false");
  EXPECT_EQ(matches(), "d>slot1@c*1");
  EXPECT_THAT(last_.displaced, ElementsAre("slot1@c"));
}

TEST_F(Displacing, DisplacesOnceForEachJobAndRelentsWhenItHasGone) {
  full_machine();
  demand("d", "Tier = 3");
  EXPECT_EQ(matches(), "d>slot1@a*1");
  update_slot("slot1_2@a", kPromised);
  startd_makes(0);
  EXPECT_EQ(matches(1h), "");
  update_demand("d", "IdleJobs = 2");
  EXPECT_EQ(matches(), "d>slot1@a*1");
  EXPECT_THAT(last_.displaced, ElementsAre("slot1_1@a"));
  update_slot("slot1_1@a", kPromised);
  update_slot("slot1_1@a", R"(State = "Preempting")");
  startd_makes(0);
  update_demand("d", "IdleJobs = 1");
  EXPECT_EQ(matches(), "d>slot1_2@a*0");
  EXPECT_EQ(matches(), "");
  update_demand("d", "IdleJobs = 0");
  EXPECT_EQ(matches(), "d>slot1_1@a*0");
}

TEST_F(Displacing, CanBeTurnedOff) {
  maker_.configure({.ranks = {.may_displace = false}});
  full_machine();
  demand("d", "Tier = 3");
  EXPECT_EQ(matches(), "");
  maker_.configure({});
  EXPECT_EQ(matches(), "d>slot1@a*1");
}

TEST_F(Displacing, AFreeSlotGoesToTheJobThatWouldDisplaceTheOther) {
  slot("s", "Cpus = 2; Rank = TARGET.Tier");
  demand("first", R"(User = "ada"; Tier = 1; IdleJobs = 5; OldestQDate = 1)");
  demand("favoured", R"(User = "bob"; Tier = 2; IdleJobs = 5; OldestQDate = 2)");
  EXPECT_EQ(matches(), "favoured>s*2");
}

TEST_F(Matchmaking, CarvesASlotUntilSomethingRunsOut) {
  const struct {
    std::string_view slot, demand, want;
  } cases[] = {
      {"", "", "d>s*4"},
      {"", "IdleJobs = 3", "d>s*3"},
      {"", "RequestCpus = 1.5", "d>s*2"},
      {"", "RequestCpus = -3", "d>s*4"},
      {"", "RequestMemory = 1500", "d>s*2"},
      {"", "RequestMemory = TARGET.Memory", "d>s*4"},
      {"", "RequestDisk = 600", "d>s*1"},
      {"", "RequestMemory = 1e300", ""},
      {R"(MachineResources = "Cpus Memory Tapes"; Tapes = 3)", "RequestTapes = 1", "d>s*3"},
      {"", "Requirements = TARGET.Cpus > 2", "d>s*2"},
      {"Requirements = Cpus > 1", "", "d>s*3"},
      {"PartitionableSlot = false", "", "d>s*1"},
      {"PartitionableSlot = false", "RequestCpus = 5", ""},
      {R"(State = "Owner")", "", ""},
      {"Requirements = undefined", "", ""},
      {"Cpus = 1e18; Memory = 1e18", "IdleJobs = 1e18", "d>s*4096"},
  };
  for (const auto& [slot_text, demand_text, want] : cases) {
    maker_ = Matchmaker();
    slot("s", slot_text);
    demand("d", fmt::format("IdleJobs = 9; {}", demand_text));
    EXPECT_EQ(matches(), want) << slot_text << " / " << demand_text;
  }
}

TEST_F(Matchmaking, RanksDecideInOrder) {
  maker_.configure({.ranks = {classad::must_parse("Pre"), classad::must_parse("Post")}});
  slot("pre", "Cpus = 1; Pre = 1");
  slot("job", "Cpus = 1; Speed = 1");
  slot("machine", R"(Cpus = 1; Rank = TARGET.User == "ada")");
  slot("post", "Cpus = 1; Post = 1");
  slot("empty", "Cpus = 2");
  slot("full", "Cpus = 1");
  demand("d", "IdleJobs = 6; Rank = TARGET.Speed");
  EXPECT_EQ(matches(), "d>pre*1 d>job*1 d>machine*1 d>post*1 d>full*1 d>empty*1");
}

TEST_F(Matchmaking, ARankThatFallsAsASlotFillsSpreadsTheJobs) {
  slot("a");
  slot("b");
  demand("d", "IdleJobs = 4; Rank = TARGET.Cpus");
  EXPECT_EQ(matches(), "d>a*2 d>b*2");
}

TEST_F(Matchmaking, TheSubmitterWithFewestCoresGoesFirst) {
  maker_.change_claim("taken", {true, ad(R"(User = "ada"; RequestCpus = 2)")});
  slot("s", "Cpus = 6");
  demand("ada", "IdleJobs = 9");
  demand("bob", R"(IdleJobs = 9; User = "bob"; OldestQDate = 5)");
  EXPECT_EQ(matches(), "bob>s*4 ada>s*2");
  maker_.remove_claim("taken");
  slot("t", "Cpus = 2");
  EXPECT_EQ(matches(), "ada>t*2");
}

TEST_F(Matchmaking, ASubmittersJobsGoByPriorityAndThenAge) {
  demand("stuck", "JobPrio = 9; RequestCpus = 64");
  demand("new", "OldestQDate = 2; IdleJobs = 5");
  demand("old", "OldestQDate = 1");
  demand("urgent", "JobPrio = 1; OldestQDate = 3");
  slot("s");
  EXPECT_EQ(matches(), "urgent>s*1 old>s*1 new>s*2");
}

TEST_F(Matchmaking, JudgesOnlyWhatChangedAndSaysWhyJobsWait) {
  slot("owner", R"(State = "Owner")");
  slot("picky", "Requirements = false");
  slot("slow", "Slow = true");
  slot("small", "Memory = 1");
  demand("d", "Requirements = TARGET.Slow =!= true");
  EXPECT_EQ(matches(), "");
  ASSERT_EQ(pass_.unmatched.size(), 1);
  EXPECT_EQ(pass_.unmatched[0].reasons,
            (Reasons{.taken = 1, .rejected_by_job = 1, .rejected_by_machine = 1, .too_small = 1}));
  EXPECT_EQ(maker_.next_wake(), std::nullopt);

  const auto judged = [&] { return matches().empty() ? static_cast<int>(pass_.pairs_judged) : -1; };
  update_demand("d", "IdleJobs = 2; OldestQDate = 7");
  EXPECT_EQ(judged(), 0);
  update_slot("slow", "LoadAvg = 1");
  EXPECT_EQ(judged(), 1);
  maker_.reconsider_all();
  EXPECT_EQ(judged(), 3);
  update_demand("d", "Requirements = true");
  EXPECT_EQ(matches(), "d>slow*2");
}

TEST_F(Matchmaking, HoldsEachSideBackUntilItAnswers) {
  slot("s", "Cpus = 3");
  demand("d", "IdleJobs = 3");
  ASSERT_EQ(matches(), "d>s*3");
  slot("spare");
  update_slot("s", "Cpus = 1");
  maker_.startd_answered(last_.id, "spare", 0, now_);
  EXPECT_EQ(matches(), "");

  const Match first = last_;
  startd_makes(2);
  EXPECT_EQ(matches(), "d>s*1");
  for (const char* left : {"IdleJobs = 2", "IdleJobs = 1"}) {
    update_demand("d", left);
    maker_.schedd_answered(first.id, "d", true, now_);
    EXPECT_EQ(matches(), "");
  }
  update_demand("d", "IdleJobs = 0");
  schedd_takes(true);
  startd_makes(1);
  EXPECT_EQ(matches(), "");
  EXPECT_EQ(maker_.next_wake(), std::nullopt);
}

TEST_F(Matchmaking, WaitsLongerEachTimeBeforeRepeatingARefusedPair) {
  slot("s");
  demand("d");
  ASSERT_EQ(matches(), "d>s*1");
  startd_makes(0);
  EXPECT_EQ(matches(), "");
  EXPECT_EQ(maker_.next_wake(), now_ + kFirstRetry);
  ASSERT_EQ(matches(kFirstRetry), "d>s*1");
  startd_makes(1);
  schedd_takes(false);
  EXPECT_EQ(matches(), "");
  EXPECT_EQ(maker_.next_wake(), now_ + 2 * kFirstRetry);
  slot("other");
  EXPECT_EQ(matches(), "d>other*1");
}

TEST_F(Matchmaking, ASilentOrLostWorkstationDoesNotKeepAJob) {
  slot("a");
  slot("b");
  slot("c");
  demand("d");
  ASSERT_EQ(matches(), "d>a*1");
  EXPECT_EQ(maker_.next_wake(), now_ + kAnswerDeadline);
  ASSERT_EQ(matches(kAnswerDeadline), "d>b*1");
  maker_.remove_slot("b");
  EXPECT_EQ(matches(), "d>c*1");
}

TEST_F(Matchmaking, WakesForVerdictsThatReadTheClock) {
  const struct {
    std::string_view slot, demand;
  } cases[] = {
      {"Requirements = Start; Start = time() >= 2", ""},
      {"", "Requirements = CurrentTime >= 2"},
      {"KeyboardIdle = time()", "Requirements = TARGET.KeyboardIdle >= 2"},
      {"Requirements = TARGET.Age >= 2", "Age = time()"},
  };
  for (const auto& [slot_text, demand_text] : cases) {
    SCOPED_TRACE(fmt::format("{} / {}", slot_text, demand_text));
    maker_ = Matchmaker();
    now_ = {};
    slot("s", slot_text);
    demand("d", demand_text);
    EXPECT_EQ(matches(), "");
    EXPECT_EQ(maker_.next_wake(), now_ + 1s);
    EXPECT_EQ(matches(1s), "");
    EXPECT_EQ(matches(1s), "d>s*1");
  }
  maker_ = Matchmaker();
  slot("s", "KeyboardIdle = time(); Requirements = KeyboardIdle > 900");
  demand("d", "Requirements = TARGET.Cpus > 64");
  EXPECT_EQ(matches(), "");
  EXPECT_EQ(maker_.next_wake(), std::nullopt) << "no passing of time could help";
}

TEST_F(Matchmaking, KnowsWhichJobAttributesMachinesRead) {
  maker_.configure({.ranks = {classad::must_parse("TARGET.Urgent"), {}}});
  slot("a", "Requirements = Start; Start = TARGET.Approved && Cpus > 0; Rank = Department");
  slot("b", "Requirements = TARGET.approved");
  EXPECT_THAT(maker_.significant_attributes(), ElementsAre("Approved", "Department", "Urgent"));
  const std::uint64_t version = maker_.significance_version();
  update_slot("a", "Cpus = 3");
  EXPECT_EQ(maker_.significance_version(), version);
  maker_.remove_slot("a");
  EXPECT_NE(maker_.significance_version(), version);
  EXPECT_THAT(maker_.significant_attributes(), ElementsAre("Approved", "Urgent"));
}

// Startds and a schedd that follow the protocol. Each one's messages arrive in order, but at any time.
class SimulatedPool {
 public:
  explicit SimulatedPool(unsigned seed) : random_(seed) {
    for (int i = 0; i < kSlots; ++i) {
      slots_.push_back(slot_ad(fmt::format(R"(Cpus = {}; Memory = {}; Tapes = {}; MachineResources = "Tapes";
                                              Room = {}; Requirements = TARGET.Kind != {})",
                                           1 + pick(8), 512 * (1 + pick(8)), pick(3), pick(3), pick(4))));
      maker_.change_slot(name(i), {true, slots_.back()});
    }
    for (int i = 0; i < kDemands; ++i) {
      demands_.push_back(demand_ad(fmt::format(R"(IdleJobs = 0; User = "u{}"; RequestCpus = {}; RequestMemory = {};
                                                  RequestTapes = {}; Kind = {}; Rank = TARGET.Room;
                                                  Requirements = TARGET.Room != {})",
                                               pick(3), 1 + pick(3), 256 * pick(5), pick(3) / 2, pick(4), pick(4))));
      maker_.change_demand(name(i), {true, demands_.back()});
    }
  }

  void step() {
    const int action = pick(10);
    if (action == 0) {
      add_jobs(pick(kDemands), 1 + pick(6));
    } else if (action == 1 && !claims_.empty()) {
      std::swap(claims_[pick(static_cast<int>(claims_.size()))], claims_.back());
      carve(claims_.back().first, claims_.back().second, -1);
      claims_.pop_back();
    } else if (auto& queue = queues_[pick(kSlots + 2)]; !queue.empty()) {
      const auto message = std::move(queue.front());
      queue.pop_front();
      message();
    }
    if (pick(3) == 0) negotiate();
  }

  // Delivers everything. Then no waiting job may suit any slot.
  void come_to_rest() {
    for (bool busy = true; busy;) {
      negotiate();
      busy = false;
      for (auto& queue : queues_) {
        for (const auto& message : std::exchange(queue, {})) {
          message();
          busy = true;
        }
      }
    }
    EXPECT_EQ(maker_.next_wake(), std::nullopt);
    for (const ClassAd& demand : demands_) {
      for (const ClassAd& slot : slots_) {
        EXPECT_FALSE(demand.get_int("IdleJobs") > 0 && classad::matches(demand, slot) && fits(demand, slot));
      }
    }
  }

  int jobs_started() const { return jobs_started_; }

 private:
  static constexpr int kSlots = 5, kDemands = 6, kFromSchedd = kSlots, kToPeers = kSlots + 1;
  static constexpr const char* kResources[] = {"Cpus", "Memory", "Tapes"};

  int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  static std::string name(int index) { return std::to_string(index); }
  static std::int64_t request(const ClassAd& demand, const char* resource) {
    return *demand.get_int(std::string("Request") + resource);
  }
  static bool fits(const ClassAd& demand, const ClassAd& slot) {
    return std::all_of(std::begin(kResources), std::end(kResources),
                       [&](const char* resource) { return request(demand, resource) <= *slot.get_int(resource); });
  }

  void carve(int slot, int demand, int sign) {
    ClassAd changed;
    for (const char* resource : kResources) {
      changed.set(resource, *slots_[slot].get_int(resource) - sign * request(demands_[demand], resource));
    }
    slots_[slot].update(changed);
    queues_[slot].emplace_back([=, this] { maker_.change_slot(name(slot), {false, changed}); });
  }

  void add_jobs(int demand, int count) {
    ClassAd changed;
    changed.set("IdleJobs", *demands_[demand].get_int("IdleJobs") + count);
    demands_[demand].update(changed);
    queues_[kFromSchedd].emplace_back([=, this] { maker_.change_demand(name(demand), {false, changed}); });
  }

  void negotiate() {
    for (const Match& match : maker_.negotiate({}).matches) queues_[kToPeers].emplace_back([=, this] { claim(match); });
  }

  void claim(const Match& match) {
    const int slot = std::stoi(match.slot), demand = std::stoi(match.demand);
    for (int i = 0; i < match.count; ++i) {
      ASSERT_TRUE(classad::matches(demands_[demand], slots_[slot]));
      ASSERT_TRUE(fits(demands_[demand], slots_[slot])) << "the slot is overcommitted";
      ASSERT_GT(demands_[demand].get_int("IdleJobs"), 0) << "a job was matched twice";
      carve(slot, demand, 1);
      add_jobs(demand, -1);
      claims_.emplace_back(slot, demand);
      ++jobs_started_;
      queues_[kFromSchedd].emplace_back([=, this] { maker_.schedd_answered(match.id, match.demand, true, {}); });
    }
    queues_[slot].emplace_back([=, this] { maker_.startd_answered(match.id, match.slot, match.count, {}); });
  }

  std::mt19937 random_;
  Matchmaker maker_;
  std::vector<ClassAd> slots_, demands_;
  std::vector<std::pair<int, int>> claims_;
  std::array<std::deque<std::function<void()>>, kSlots + 2> queues_;
  int jobs_started_ = 0;
};

TEST(MatchmakingProperty, NeverOvercommitsAndNeverLeavesAMatchUnmade) {
  int jobs_started = 0;
  for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SimulatedPool pool(seed);
    for (int step = 1; step <= 900; ++step) {
      pool.step();
      if (step % 300 == 0) pool.come_to_rest();
    }
    jobs_started += pool.jobs_started();
  }
  EXPECT_GT(jobs_started, 1000);
}

// The matches of a seeded pool whose slots come, go and change between passes.
std::vector<std::string> matches_in_changing_pool(unsigned seed, std::size_t fewest_to_sift) {
  std::mt19937 random(seed);
  const auto pick = [&](std::initializer_list<const char*> choices) {
    return std::data(choices)[random() % choices.size()];
  };
  Matchmaker maker;
  maker.configure({.ranks = {.post_job = classad::must_parse("-Mips"), .fewest_to_sift = fewest_to_sift}});
  std::vector<std::string> made;
  for (std::int64_t second = 0; second < 12; ++second) {
    const Now now{Time() + std::chrono::seconds(second), second};
    for (int change = 0; change < 15; ++change) {
      const std::string name = fmt::format("s{}", random() % 40);
      const unsigned cpus = random() % 5;
      const unsigned mips = random() % 3;
      const char* kind = pick({"Kind = \"a\"", "Kind = \"b\"", "Kind = {1}", "Idle = time() - 4"});
      const char* start = pick({"true", "TARGET.Tier > 0", "time() > 6", "Cpus < 3"});
      const char* rank = pick({"0", "TARGET.Tier"});
      const std::string text =
          fmt::format("Cpus = {}; Mips = {}; {}; Requirements = {}; Rank = {}", cpus, mips, kind, start, rank);
      if (change % 7 == 6) {
        maker.remove_slot(name);
      } else {
        maker.change_slot(name, {true, slot_ad(text)});
      }
    }
    const unsigned user = random() % 3;
    const unsigned cpus = 1 + random() % 3;
    const char* wish = pick({"true", "Kind == \"a\"", "Idle > 3", "time() > 8", "TARGET.Cpus == 2"});
    const char* rank = pick({"0", "Mips", "TARGET.Cpus"});
    maker.change_demand(fmt::format("d{}", second),
                        {true, demand_ad(fmt::format(R"(User = "u{0}"; Tier = {0}; IdleJobs = 9; OldestQDate = {1};
                                                        RequestCpus = {2}; Requirements = {3}; Rank = {4})",
                                                     user, second, cpus, wish, rank))});
    for (const Match& match : maker.negotiate(now).matches) {
      made.push_back(fmt::format("{}: {}>{}*{}", second, match.demand, match.slot, match.count));
      if (made.size() % 5 == 0) maker.startd_answered(match.id, match.slot, 0, now.boot);
    }
  }
  return made;
}

TEST(Sifting, TheBestSlotThatFitsIsFoundBehindThousandsThatDoNot) {
  Matchmaker maker;
  for (int mips = 0; mips < 5000; ++mips) {
    maker.change_slot(
        fmt::format("a-slot-with-a-very-long-name-{}", mips),
        {true, slot_ad(fmt::format("Mips = {}; Cpus = {}; Requirements = true", mips / 2, mips < 100 ? 2 : 1))});
  }
  maker.change_demand("d", {true, demand_ad("IdleJobs = 1; RequestCpus = 2; Requirements = true; Rank = Mips")});
  const Pass pass = maker.negotiate({});
  ASSERT_EQ(pass.matches.size(), 1);
  EXPECT_EQ(pass.matches[0].slot, "a-slot-with-a-very-long-name-98");
}

TEST(MatchmakingProperty, SiftingATableMakesTheSameMatchesAsJudgingEachPair) {
  std::size_t matches = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const std::vector<std::string> plain = matches_in_changing_pool(seed, SIZE_MAX);
    ASSERT_EQ(matches_in_changing_pool(seed, 1), plain) << seed;
    matches += plain.size();
  }
  EXPECT_GT(matches, 500);
}

}  // namespace
}  // namespace gleaner::negotiator
