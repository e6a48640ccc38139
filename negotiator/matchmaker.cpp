#include "negotiator/matchmaker.h"

#include <algorithm>

#include "base/text.h"
#include "classad/match.h"

namespace gleaner::negotiator {
namespace {

// Bare names count too, though most turn out to be the machine's own.
std::vector<classad::Name> read_by(const classad::Expr& rank) {
  return classad::references(rank, classad::ClassAd()).target;
}

}  // namespace

void Matchmaker::configure(Settings settings) {
  const auto count_all = [this](int sign) {
    const Preemption::Rules& rules = preemption_.rules();
    for (const classad::Expr& each : {ranks_.pre_job, ranks_.post_job, rules.requirements, rules.rank}) {
      count_significant(read_by(each), sign);
    }
  };
  count_all(-1);
  ranks_ = std::move(settings.ranks);
  preemption_.configure(std::move(settings.preemption), ranks_.may_displace);
  count_all(1);
  held_room_.configure(settings.hold_room_after, ranks_.may_displace);
  savings_.configure(settings.hold_room_after, settings.ceilings);
  shares_.configure(std::move(settings.sharing));
  limits_.configure(std::move(settings.ceilings));
  reconsider_all();
}

void Matchmaker::start_over(std::uint64_t first_id, Time now) {
  while (!slots_.empty()) remove_slot(std::string(slots_.begin()->first));
  while (!demands_.empty()) remove_demand(std::string(demands_.begin()->first));
  holdings_.all_hosts_went(now);
  reservations_.start_over(now);
  next_id_ = first_id;
}

void Matchmaker::count_significant(const std::vector<classad::Name>& names, int sign) {
  for (const classad::Name& name : std::span(names).first(std::min(names.size(), kMaxSignificantPerSlot))) {
    const int count = significant_[name] += sign;
    if (count == 0) significant_.erase(name);
    if (count == 0 || count == sign) ++significance_version_;
  }
}

std::vector<std::string> Matchmaker::significant_attributes() const {
  std::vector<std::string> names;
  names.reserve(significant_.size());
  for (const auto& [name, count] : significant_) names.push_back(name.str());
  std::sort(names.begin(), names.end(), CaseLess());
  return names;
}

void Matchmaker::change_slot(const std::string& name, AdChange change) {
  if (!change.whole && !slots_.contains(name)) return;
  Slot& slot = slots_.try_emplace(name, name).first->second;
  const std::vector<classad::Name> read_before = slot.dependencies().target;
  // A piece's ad changes with every job, but not in what it would give back.
  const bool piece_is_as_it_was = !change.whole && slot.whole_name() != name && !slot.choosy();
  shares_.add_pool_cores(-slot.lent_cores());
  contests_.forget(slot);
  layout_.forget(slot);
  slot.apply(std::move(change));
  layout_.learn(slot);
  contests_.learn(slot);
  shares_.add_pool_cores(slot.lent_cores());
  count_promise(slot, true);
  if (!piece_is_as_it_was) recalls_.whole_slot_changed(slot.whole_name());
  count_significant(slot.dependencies().target, 1);
  count_significant(read_before, -1);
  slot_changed(slot);
}

void Matchmaker::remove_slot(const std::string& name) {
  const auto found = slots_.find(name);
  if (found == slots_.end()) return;
  Slot& slot = found->second;
  while (!slot.flights.empty()) abandon(*slot.flights.begin());
  shares_.add_pool_cores(-slot.lent_cores());
  count_promise(slot, false);
  recalls_.whole_slot_changed(slot.whole_name());
  count_significant(slot.dependencies().target, -1);
  contests_.forget(slot);
  layout_.remove(slot);
  open_slots_.remove(slot);
  for (auto* index : {&changed_slots_, &timed_slots_}) index->erase(&slot);
  slots_.erase(found);
}

// A job that others are making way for counts already, or its limits might be used up by the time that it starts.
void Matchmaker::count_promise(const Slot& slot, bool present) {
  const auto demand = present && !slot.promised_to().empty() ? demands_.find(slot.promised_to()) : demands_.end();
  if (const auto old = promises_.extract(slot.name())) {
    shares_.expect(old.mapped().charge, -1);
    if (const auto owed = demands_.find(old.mapped().demand); owed != demands_.end()) --owed->second.promises;
  }
  // It is the workstation's word, so it counts for no more jobs than are waiting.
  if (demand == demands_.end() || demand->second.promises >= demand->second.idle_jobs()) return;
  ++demand->second.promises;
  const Promise& promise = promises_[slot.name()] = {demand->first, demand->second.charge_at(slot)};
  shares_.expect(promise.charge, 1);
}

void Matchmaker::change_claim(const std::string& name, AdChange change) {
  holdings_.change(name, std::move(change), shares_);
  if (const auto claim = holdings_.claims().find(name); claim != holdings_.claims().end())
    recalls_.whole_slot_changed(claim->second.whole_slot);
}

void Matchmaker::slot_changed(Slot& slot) {
  contests_.changed(slot);
  open_slots_.update(slot);
  if (slot.open()) {
    changed_slots_.insert(&slot);
  } else {
    changed_slots_.erase(&slot);
  }
}

void Matchmaker::change_demand(const std::string& name, AdChange change) {
  if (!change.whole && !demands_.contains(name)) return;
  const auto [entry, is_new] = demands_.try_emplace(name, name);
  Demand& demand = entry->second;
  const UnixTime queued_before = demand.queued_at();
  const bool reshaped = demand.apply(std::move(change));
  if (reshaped) recalls_.forget(demand);
  if (demand.queued_at() != queued_before) recalls_.something_changed();
  demand_changed(demand, reshaped);
  // A new negotiator hears of slots first.
  if (is_new) {
    for (const Slot* slot : contests_.promised_to(name)) count_promise(*slot, true);
  }
}

void Matchmaker::remove_demand(const std::string& name) {
  const auto found = demands_.find(name);
  if (found == demands_.end()) return;
  Demand& demand = found->second;
  for (const MatchId id : demand.flights) flights_.at(id).demand = nullptr;
  for (const Slot* slot : contests_.promised_to(name)) count_promise(*slot, false);
  recalls_.forget(demand);
  for (auto* index : {&waiting_demands_, &waiting_gangs_, &changed_demands_, &timed_demands_}) index->erase(&demand);
  demands_.erase(found);
}

// A demand that had no job waiting has not been tried against the slots that changed meanwhile.
void Matchmaker::demand_changed(Demand& demand, bool reshaped) {
  if (demand.unmatched_jobs() <= 0) {
    if (waiting_demands_.erase(&demand) != 0) recalls_.something_changed();
    changed_demands_.erase(&demand);
    waiting_gangs_.erase(&demand);
  } else if (demand.nodes() > 1) {  // How many slots it needs at once may have changed.
    for (auto* index : {&waiting_demands_, &changed_demands_, &waiting_gangs_}) index->insert(&demand);
    recalls_.something_changed();
  } else if (waiting_demands_.insert(&demand).second || reshaped) {
    changed_demands_.insert(&demand);
    recalls_.something_changed();
  }
}

void Matchmaker::reconsider_all() {
  changed_demands_ = waiting_demands_;
  for (auto& [name, demand] : demands_) demand.refusals.clear();
  recalls_.something_changed();
}

void Matchmaker::retry_vetoed_if_relented(const View& view, std::span<Policy* const> policies) {
  bool relented = false;
  for (Policy* policy : policies) relented |= policy->relented(view);
  if (relented) {
    recalls_.something_changed();
    for (Demand* demand : waiting_demands_) {
      if (!demand->vetoed_at.empty()) changed_demands_.insert(demand);
    }
  }
  for (Demand* demand : changed_demands_) demand->vetoed_at.clear();
}

Pass Matchmaker::negotiate(Now now) {
  const classad::FixedTime clock(now.wall);
  act_on_timers(now.boot);
  holdings_.advance(now.boot, shares_);
  layout_.advance(now.boot);
  if (shares_.advance(now)) recalls_.something_changed();
  const std::vector<Policy*> all_policies = policies();
  Referee referee(view(now), shares_, all_policies);
  savings_.review(referee.view(), reservations_);
  retry_vetoed_if_relented(referee.view(), all_policies);
  const std::vector<Slot*> changed(changed_slots_.begin(), changed_slots_.end());
  for (Demand* demand : waiting_gangs_) {
    // One more slot may be all that it lacked, so it is tried against the others again.
    const auto suits = [demand](const Slot* slot) { return classad::matches(demand->ad(), slot->ad()); };
    if (std::ranges::any_of(changed, suits)) changed_demands_.insert(demand);
  }
  const std::span<Slot* const> all = open_slots_.all();
  std::vector<Bid> bids;
  for (Demand* demand : changed.empty() ? changed_demands_ : waiting_demands_) {
    bids.push_back({demand, changed_demands_.contains(demand) ? all : std::span(changed), {}});
  }

  Round round = play_round(bids, open_slots_, ranks_, referee);

  Pass pass{.pairs_judged = round.pairs_judged};
  for (Bid& bid : bids) {
    if (bid.demand->unmatched_jobs() <= 0 || !changed_demands_.contains(bid.demand)) continue;
    bid.reasons.taken += slots_.size() - all.size();
    pass.unmatched.push_back({bid.demand->name(), bid.demand->unmatched_jobs(), bid.reasons});
  }
  for (Demand* demand : changed_demands_) demand->tried_displacing = false;
  changed_slots_ = decltype(changed_slots_)();  // Unlike clear(), this doesn't cost as much as the set ever held.
  changed_demands_ = decltype(changed_demands_)();
  for (const Award& award : round.awards) pass.matches.push_back(launch(award, now.boot));
  make_room(referee, pass.matches);

  const std::uint64_t use = shares_.relief() + holdings_.version();
  if (std::exchange(reviewed_use_, use) != use || !pass.matches.empty() || referee.has_vetoed())
    recalls_.something_changed();
  pass.recalled = recalls_.review(referee.view(), limits_, all_policies);
  policies_wake_.reset();
  for (const Policy* policy : all_policies) {
    if (const auto wake = policy->next_wake()) policies_wake_ = std::min(policies_wake_.value_or(*wake), *wake);
  }

  timed_slots_.merge(round.timed_slots);
  timed_demands_.merge(round.timed_demands);
  if (!next_tick_ && (!timed_slots_.empty() || !timed_demands_.empty())) {
    next_tick_ = now.boot + pause_after(round.pairs_judged);
  }
  return pass;
}

// For the jobs that the round found no free slot.
void Matchmaker::make_room(Referee& referee, std::vector<Match>& matches) {
  const Time now = referee.view().now.boot;
  const std::unordered_set<Demand*> nobody;
  for (const Award& award : contests_.play(ranks_.may_displace ? waiting_demands_ : nobody, slots_, referee)) {
    matches.push_back(launch(award, now));
  }
  for (const Award& award : preemption_.play(referee)) {
    matches.emplace_back(launch(award, now)).cause = pb::Match::PRIORITY;
  }
  for (const Slot* slot : contests_.take_needless(demands_)) {
    matches.push_back({.slot = slot->name(), .demand = slot->promised_to()});
  }
  held_room_.review(referee, layout_);
  reservations_.clear_room(referee.view(), layout_);
  for (auto& [whole, pieces, cause] : layout_.take_evictions()) {
    matches.push_back({.slot = whole, .displaced = std::move(pieces), .cause = cause});
  }
}

void Matchmaker::act_on_timers(Time now) {
  while (!flights_.empty() && flights_.begin()->second.deadline <= now) {
    note_refusal(flights_.begin()->second, now + kAnswerDeadline);  // Others get a turn before it is tried again.
    abandon(flights_.begin()->first);
  }
  while (!slots_to_retry_.empty() && slots_to_retry_.begin()->first <= now) {
    const auto slot = slots_.find(slots_to_retry_.extract(slots_to_retry_.begin()).mapped());
    if (slot != slots_.end()) slot_changed(slot->second);
  }
  if (next_tick_ && *next_tick_ <= now) {
    next_tick_.reset();
    for (Slot* slot : std::exchange(timed_slots_, {})) slot_changed(*slot);
    for (Demand* demand : std::exchange(timed_demands_, {})) demand_changed(*demand, true);
  }
}

std::optional<Time> Matchmaker::next_wake() const {
  Time next = Time::max();
  for (const std::optional<Time>& wake : {next_tick_, policies_wake_, holdings_.next_wake(), recalls_.next_wake()})
    next = std::min(next, wake.value_or(next));
  if (!flights_.empty()) next = std::min(next, flights_.begin()->second.deadline);
  if (!slots_to_retry_.empty()) next = std::min(next, slots_to_retry_.begin()->first);
  return next == Time::max() ? std::nullopt : std::optional(next);
}

Match Matchmaker::launch(const Award& award, Time now) {
  const MatchId id{next_id_++};
  const std::int64_t count = award.portion.claims;
  std::vector<std::string> displaced;
  displaced.reserve(award.displaced.size());
  for (const Slot* slot : award.displaced) displaced.push_back(slot->name());
  flights_[id] = {.slot = award.slot,
                  .demand = award.demand,
                  .demand_name = award.demand->name(),
                  .charge = award.charge,
                  .portion = award.portion,
                  .claims = count,
                  .held_jobs = count,
                  .deadline = now + kAnswerDeadline,
                  .displaced = displaced};
  award.slot->flights.insert(id);
  award.demand->flights.insert(id);
  slot_changed(*award.slot);
  demand_changed(*award.demand, false);
  return {id, award.slot->name(), award.demand->name(), count, std::move(displaced)};
}

void Matchmaker::startd_answered(MatchId id, const std::string& slot, std::int64_t claims, Time now) {
  const auto found = flights_.find(id);
  if (found == flights_.end() || found->second.slot->name() != slot || !found->second.portion) return;
  Flight& flight = found->second;
  flight.claims = std::clamp<std::int64_t>(claims, 0, flight.claims);
  const bool promised = flight.demand && std::ranges::any_of(flight.displaced, [&](const std::string& name) {
                          return slots_.contains(name) && slots_.at(name).promised_to() == flight.demand->name();
                        });
  if (promised) {
    flight.demand->refusals.erase(slot);
  } else if (flight.claims == 0) {
    note_refusal(flight, now);
  }
  release_slot(flight);
  settle(id);
}

void Matchmaker::schedd_answered(MatchId id, const std::string& demand, bool taken, Time now) {
  const auto found = flights_.find(id);
  if (found == flights_.end() || found->second.demand_name != demand) return;
  Flight& flight = found->second;
  ++flight.answered;
  if (flight.demand && taken) {
    flight.demand->refusals.erase(flight.slot->name());
  } else if (flight.demand &&
             flight.demand->idle_jobs() > 0) {  // With none, its jobs had merely found other slots first.
    note_refusal(flight, now);
  }
  settle(id);
}

void Matchmaker::note_refusal(Flight& flight, Time now) {
  if (!flight.demand || std::exchange(flight.refused, true)) return;
  Demand::Refusal& refusal = flight.demand->refusals[flight.slot->name()];
  refusal.until = now + std::min(kFirstRetry * (1 << refusal.count), kLongestRetry);
  refusal.count = std::min(refusal.count + 1, 20);
  slots_to_retry_.emplace(refusal.until, flight.slot->name());
}

void Matchmaker::release_slot(Flight& flight) {
  if (!flight.portion) return;
  flight.slot->release(*flight.portion);
  flight.portion.reset();
  slot_changed(*flight.slot);
}

// Holds back only the jobs that the schedd has still to answer for, and forgets a match that holds nothing.
// The schedd's answers may overtake the startd's.
void Matchmaker::settle(MatchId id) {
  Flight& flight = flights_.at(id);
  const std::int64_t held = std::max<std::int64_t>(0, flight.claims - flight.answered);
  shares_.expect(flight.charge, held - flight.held_jobs);
  if (flight.demand) {
    flight.demand->held_jobs += held - flight.held_jobs;
    demand_changed(*flight.demand, false);
  }
  flight.held_jobs = held;
  if (held > 0 || flight.portion) return;
  flight.slot->flights.erase(id);
  if (flight.demand) flight.demand->flights.erase(id);
  flights_.erase(id);
}

void Matchmaker::abandon(MatchId id) {
  Flight& flight = flights_.at(id);
  flight.claims = 0;
  release_slot(flight);
  settle(id);
}

Explanations Matchmaker::explain(Now now) {
  const classad::FixedTime clock(now.wall);
  return explain_waiting(view(now), policies());
}

Totals Matchmaker::totals() const {
  Totals totals{.slots = slots_.size()};
  std::set<std::string_view> users;
  for (const auto& [name, demand] : demands_) {
    totals.idle_jobs += demand.idle_jobs();
    if (demand.idle_jobs() > 0) users.insert(demand.submitter());
  }
  totals.submitters = users.size();
  return totals;
}

}  // namespace gleaner::negotiator
