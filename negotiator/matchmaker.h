// negotiator/matchmaker.h: ads, changes and answers in; matches and reasons out. No I/O or clock here.
//
// After a pass no waiting job suits any open slot. So the next pass need only try changed demands against every slot,
// and every demand against changed slots. A match holds back its slot's resources and its demand's jobs until each
// side's ads account for it, as wire/collector.proto describes.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "negotiator/contests.h"
#include "negotiator/explanations.h"
#include "negotiator/held_room.h"
#include "negotiator/preemption.h"
#include "negotiator/recalls.h"
#include "negotiator/reservations.h"
#include "negotiator/savings.h"
#include "negotiator/settings.h"

namespace gleaner::negotiator {

inline constexpr Duration kAnswerDeadline = 30s;
// The wait before repeating a refused pair doubles each time, between these two.
inline constexpr Duration kFirstRetry = 100ms;
inline constexpr Duration kLongestRetry = 60s;
inline constexpr std::size_t kMaxSignificantPerSlot = 256;

struct Match {
  MatchId id{};
  std::string slot, demand;
  std::int64_t count = 0;  // With none, the displaced just leave, or the demand no longer needs the slot.
  std::vector<std::string> displaced;
  pb::Match::Cause cause = pb::Match::RANK;
};

struct Unmatched {
  std::string demand;
  std::int64_t jobs = 0;
  Reasons reasons;
};

struct Pass {
  std::vector<Match> matches;
  std::vector<Unmatched> unmatched;               // Of the demands that were tried against every slot.
  std::optional<std::set<std::string>> recalled;  // The names of all recalled claims, if they have changed.
  std::size_t pairs_judged = 0;
};

struct Totals {
  std::size_t slots = 0, submitters = 0;
  std::int64_t idle_jobs = 0;
};

class Matchmaker {
 public:
  // Ids count up from `first_id`. Make it random, so that answers to an earlier negotiator's matches are ignored.
  explicit Matchmaker(std::uint64_t first_id = 1) : next_id_(first_id) {}

  void configure(Settings settings);
  // Forgets slots, demands and matches, as when the link to the collector is lost. It keeps what it can't learn again.
  void start_over(std::uint64_t first_id, Time now);

  void change_slot(const std::string& name, AdChange change);
  void remove_slot(const std::string& name);
  void change_demand(const std::string& name, AdChange change);
  void remove_demand(const std::string& name);
  void change_claim(const std::string& name, AdChange change);
  void remove_claim(const std::string& name) { holdings_.remove(name, shares_); }
  // Ignored unless the match is in flight, and for that slot or demand.
  void startd_answered(MatchId id, const std::string& slot, std::int64_t claims, Time now);
  void schedd_answered(MatchId id, const std::string& demand, bool taken, Time now);
  // The next pass reuses no verdict, and tries refused pairs again.
  void reconsider_all();

  // Call after any of the above, and at next_wake().
  Pass negotiate(Now now);
  std::optional<Time> next_wake() const;

  // The job attributes that machines and the pool's ranks refer to, in alphabetical order.
  std::vector<std::string> significant_attributes() const;
  // Changes whenever they may have.
  std::uint64_t significance_version() const { return significance_version_; }
  Totals totals() const;
  View view(Now now) const { return {slots_, demands_, waiting_demands_, layout_, holdings_, shares_, now}; }
  // Worked out when asked, so that a pass pays nothing for it.
  Explanations explain(Now now);

  // Call reconsider_all() after changing an account.
  Shares& shares() { return shares_; }
  Holdings& holdings() { return holdings_; }
  Reservations& reservations() { return reservations_; }

 private:
  struct Flight {
    Slot* slot = nullptr;
    Demand* demand = nullptr;  // Null once it has been removed.
    std::string demand_name;
    job::Charge charge;
    std::optional<Portion> portion;  // Until the startd answers.
    std::int64_t claims = 0;         // Asked for, and then made.
    std::int64_t answered = 0;       // By the schedd.
    std::int64_t held_jobs = 0;      // Those that the schedd has still to answer for.
    bool refused = false;
    Time deadline;
    std::vector<std::string> displaced;
  };

  struct Promise {
    std::string demand;
    job::Charge charge;
  };

  std::vector<Policy*> policies() {
    return {&limits_, &savings_, &reservations_, &held_room_, &contests_, &preemption_};
  }
  void retry_vetoed_if_relented(const View& view, std::span<Policy* const> policies);
  void count_promise(const Slot& slot, bool present);
  void count_significant(const std::vector<classad::Name>& names, int sign);
  void slot_changed(Slot& slot);
  void demand_changed(Demand& demand, bool reshaped);

  void make_room(Referee& referee, std::vector<Match>& matches);
  Match launch(const Award& award, Time now);
  void release_slot(Flight& flight);
  void settle(MatchId id);
  void abandon(MatchId id);
  void note_refusal(Flight& flight, Time now);
  void act_on_timers(Time now);

  Ranks ranks_;
  Shares shares_;
  Holdings holdings_;
  Limits limits_;
  Recalls recalls_;
  Contests contests_;
  Layout layout_;
  Preemption preemption_;
  HeldRoom held_room_;
  Reservations reservations_;
  Savings savings_;
  std::unordered_map<std::string, Slot> slots_;
  std::unordered_map<std::string, Demand> demands_;
  OpenSlots open_slots_;
  std::unordered_set<Slot*> changed_slots_, timed_slots_;
  std::unordered_set<Demand*> waiting_demands_, waiting_gangs_, changed_demands_, timed_demands_;
  std::map<classad::Name, int> significant_;  // With how many refer to each.
  std::uint64_t significance_version_ = 0;

  std::uint64_t next_id_;
  std::map<MatchId, Flight> flights_;                // Later ones have later deadlines.
  std::multimap<Time, std::string> slots_to_retry_;  // When a refusal lapses.
  std::optional<Time> next_tick_, policies_wake_;
  std::map<std::string, Promise> promises_;  // By slot.
  std::uint64_t reviewed_use_ = 0;
};

}  // namespace gleaner::negotiator
