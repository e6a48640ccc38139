#include "negotiator/held_room.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/amounts.h"
#include "base/text.h"
#include "classad/match.h"

namespace gleaner::negotiator {

void HeldRoom::configure(std::optional<Duration> patience, bool may_evict) {
  if (std::exchange(patience_, patience) != patience) {
    eligible_from_.clear();
    out_of_turn_.clear();
    next_look_ = {};
  }
  may_evict_ = may_evict;
  if (!patience_) release([](Hold&) { return true; });
}

Outlook HeldRoom::outlook(const Machine& machine, const Demand& demand, const View& view) const {
  return {view.layout, machine, demand, may_evict_, view.now.boot};
}

void HeldRoom::release(const std::function<bool(Hold&)>& unwanted) {
  holds_.remove_if([&](Hold& hold) {
    if (!unwanted(hold)) return false;
    for (const auto& [whole, nodes] : hold.plan) places_.erase(whole);
    return relented_ = true;
  });
}

void HeldRoom::settle(Hold& hold, Plan plan, const View& view) {
  for (const auto& [whole, nodes] : hold.plan) relented_ |= places_.erase(whole) != 0;
  hold = {.demand = hold.demand,
          .plan = std::move(plan),
          .settled = view.now.boot,
          .longest_wait = hold.longest_wait,
          .given_up = hold.given_up};
  for (const auto& [whole, nodes] : hold.plan) places_[whole].hold = &hold;
  refresh(hold, view);
}

bool HeldRoom::is_ready(const Hold& hold, const View& view) const {
  return std::ranges::all_of(hold.plan, [&](const auto& part) {
    return outlook(*view.layout.find(part.first), view.demands.at(hold.demand), view).is_ready(part.second);
  });
}

void HeldRoom::refresh(Hold& hold, const View& view) {
  const Demand& demand = view.demands.at(hold.demand);
  const Outlook::Wait wait = wait_for(hold.plan, demand, view);
  hold.until = std::min(hold.until, wait.until);
  // Only the next look undoes this. A slot outlasts its job for a moment, and those that had left would come back.
  hold.ready = hold.ready || is_ready(hold, view);
  for (const auto& [whole, nodes] : hold.plan) {
    const Machine& machine = *view.layout.find(whole);
    const Outlook ahead = outlook(machine, demand, view);
    Amounts kept = hold.ready ? ahead.room(nodes) : ahead.to_keep(nodes, hold.until);
    Amounts& before = places_.at(whole).kept;
    relented_ |= !kept.covers(before);
    before = std::move(kept);
  }
}

bool HeldRoom::relented(const View& view) {
  std::map<std::string, std::int64_t> held_jobs;
  release([&](const Hold& hold) {
    const auto demand = view.demands.find(hold.demand);
    if (demand == view.demands.end() || hold.granted > 0) return true;
    const auto is_gone = [&](const auto& part) {
      const Machine* machine = view.layout.find(part.first);
      return machine == nullptr || machine->whole->resources().empty();
    };
    return std::ranges::any_of(hold.plan, is_gone) ||
           (held_jobs[hold.demand] += demand->second.nodes()) > demand->second.idle_jobs() - demand->second.promises;
  });
  const auto touches = [&](const Hold& hold) {
    return std::ranges::any_of(view.layout.changed(),
                               [&](const std::string& each) { return hold.plan.contains(each); });
  };
  for (Hold& hold : holds_) {
    if (touches(hold)) refresh(hold, view);
  }
  return std::exchange(relented_, false);
}

std::optional<std::string> HeldRoom::veto(const Demand& demand, const Slot& slot, const View& view) const {
  const auto place = places_.find(slot.name());
  if (place == places_.end() || place->second.hold->demand == demand.name()) return std::nullopt;
  const Hold& hold = *place->second.hold;
  const auto large = view.demands.find(hold.demand);
  const Machine* machine = view.layout.find(slot.name());
  if (large == view.demands.end() || machine == nullptr) return std::nullopt;

  const double rank = classad::rank(slot.ad(), demand.ad());
  if (rank > classad::rank(slot.ad(), large->second.ad())) return std::nullopt;
  const Amounts taken = machine->taken_by(demand);
  if (machine->on_offer().can_spare(taken, place->second.kept)) return std::nullopt;
  // One that would displace others to get in is no backfill.
  if (!hold.ready && machine->on_offer().covers(taken)) {
    const std::optional<Duration> limit = run_time_limit(demand.ad());
    if (limit && view.now.boot + *limit <= hold.until) return std::nullopt;
    if (outlook(*machine, large->second, view).is_movable(demand.ad(), taken, rank)) return std::nullopt;
  }
  return fmt::format(
      "Room is being held for a larger job of {}. Meanwhile it is lent only to jobs whose allowed_execute_duration "
      "ends them in time{}.",
      printable(large->second.submitter()), may_evict_ ? ", and to standard jobs" : "");
}

// A parallel job starts whole, wherever that is.
void HeldRoom::awarded(const Award& award, int sign) {
  if (award.demand->nodes() > 1) {
    const auto hold = std::ranges::find(holds_, award.demand->name(), &Hold::demand);
    if (hold != holds_.end()) hold->granted += sign;
  } else if (const auto place = places_.find(award.slot->name()); place != places_.end()) {
    if (place->second.hold->demand == award.demand->name()) place->second.hold->granted += sign;
  }
}

void HeldRoom::review(Referee& referee, Layout& layout) {
  const View& view = referee.view();
  wake_.reset();
  if (!patience_) return;
  if (view.now.boot >= next_look_ && !(view.waiting.empty() && eligible_from_.empty())) look_at_lines(referee);
  for (const Hold& hold : holds_) {
    if (hold.ready && hold.granted == 0 && is_ready(hold, view)) move_jobs_away(hold, referee, layout);
  }
  if (!view.waiting.empty()) wake_ = next_look_;
  if (relented_) wake_ = view.now.boot;
}

void HeldRoom::move_jobs_away(const Hold& hold, Referee& referee, Layout& layout) const {
  const auto waiting = std::ranges::find(referee.view().waiting, hold.demand, &Demand::name);
  if (waiting == referee.view().waiting.end()) return;
  Demand& demand = **waiting;
  for (const auto& [whole, nodes] : hold.plan) {
    const Machine& machine = *layout.find(whole);
    if (!machine.could_run(demand) || referee.veto(demand, *machine.whole)) return;
  }
  for (const auto& [whole, nodes] : hold.plan) {
    const Machine& machine = *layout.find(whole);
    layout.evict(machine, outlook(machine, demand, referee.view()).to_move(nodes), pb::Match::LARGE_JOB);
  }
}

void HeldRoom::recall(const View&, std::set<std::string>& slots) {
  for (const auto& [whole, place] : places_) slots.insert(whole);
}

void HeldRoom::explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const {
  constexpr std::size_t kMostNamed = 4;
  if (out_of_turn_.contains(demand.name())) {
    reasons.emplace_back("It needs several jobs on a machine to end. Room will be held for it when its turn comes.");
  }
  const auto hold = std::ranges::find(holds_, demand.name(), &Hold::demand);
  if (hold == holds_.end()) return;
  std::vector<std::string> wholes;
  for (const auto& [whole, nodes] : hold->plan) {
    if (view.layout.find(whole) == nullptr) return;
    if (wholes.size() <= kMostNamed) wholes.push_back(wholes.size() == kMostNamed ? "others" : printable(whole));
  }
  const Outlook::Wait wait = wait_for(hold->plan, demand, view);
  const std::int64_t minutes = std::chrono::ceil<std::chrono::minutes>(wait.until - view.now.boot).count();
  reasons.push_back(
      fmt::format("Room is being held for it on {}. {}.", join(wholes, ", "),
                  wait.unforeseen_cores > 0
                      ? "It waits for jobs there that have no limit on their run time"
                      : "The jobs there must end within " + time_in_words(60 * std::max<std::int64_t>(minutes, 1))));
}

}  // namespace gleaner::negotiator
