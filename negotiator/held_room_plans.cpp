// For which jobs room is held, and where.
#include <algorithm>
#include <tuple>

#include "negotiator/held_room.h"

namespace gleaner::negotiator {
namespace {

bool keeps_refusing(const Demand& demand, const Machine& machine, Time now) {
  const auto refusal = demand.refusals.find(machine.whole->name());
  return refusal != demand.refusals.end() && refusal->second.count > 1 && now < refusal->second.until + kRestAfterWaste;
}

// A cap may allow each node and not all of them.
bool may_start_whole(Demand& demand, const std::map<std::string, std::int64_t>& plan, Referee& referee) {
  std::vector<Award> tried;
  for (const auto& [name, nodes] : plan) {
    Slot& whole = *referee.view().layout.find(name)->whole;
    for (std::int64_t node = 0; node < nodes && !referee.veto(demand, whole); ++node) {
      tried.push_back(referee.grant(demand, whole, {}));
    }
  }
  for (const Award& award : tried) referee.take_back(award);
  return std::ssize(tried) == demand.nodes();
}

}  // namespace

void HeldRoom::look_at_lines(Referee& referee) {
  const View& view = referee.view();
  const Time now = view.now.boot;
  std::map<std::string, Time> still_waiting;
  for (const auto& [name, demand] : view.demands) {
    const auto known = eligible_from_.find(name);
    if (demand.idle_jobs() > 0) still_waiting[name] = known == eligible_from_.end() ? now + *patience_ : known->second;
  }
  eligible_from_ = std::move(still_waiting);
  out_of_turn_.clear();
  pairs_judged_ = 0;

  Turns turns(referee);
  release([&](Hold& hold) { return hold.granted == 0 && !reconsider(hold, turns, view); });
  for (const Turns::Line& line : turns.lines()) {
    for (Demand* demand : line.demands) {
      const auto eligible = eligible_from_.find(demand->name());
      if (eligible == eligible_from_.end()) continue;
      if (eligible->second <= now) hold_for(*demand, line, turns, referee);
      if (eligible->second > now + *patience_) turns.pass_over(*demand);
    }
  }
  last_look_ = now;
  next_look_ = now + std::max(*patience_, pause_after(pairs_judged_ + turns.pairs_judged()));
}

// Whether the hold stays, here or at a better place.
bool HeldRoom::reconsider(Hold& hold, Turns& turns, const View& view) {
  const auto waiting = std::ranges::find(view.waiting, hold.demand, &Demand::name);
  if (waiting == view.waiting.end()) return true;  // Its jobs are on their way elsewhere, and may be refused.
  Demand& demand = **waiting;
  const auto is_usable = [&](const Machine& machine) {
    const auto place = places_.find(machine.whole->name());
    return (place == places_.end() || place->second.hold == &hold) && !hold.given_up.contains(machine.whole->name()) &&
           !keeps_refusing(demand, machine, view.now.boot) && turns.could_have(demand, machine);
  };
  bool usable = true, empty = true;
  for (const auto& [whole, nodes] : hold.plan) {
    const Machine& machine = *view.layout.find(whole);
    const Outlook ahead = outlook(machine, demand, view);
    usable = usable && ahead.most_nodes() >= nodes && is_usable(machine);
    empty = empty && machine.on_offer().covers(ahead.room(nodes));
  }
  if (std::exchange(hold.was_empty, usable && empty) && hold.was_empty) {
    eligible_from_[hold.demand] = view.now.boot + *patience_ + kRestAfterWaste;
    return false;
  }
  if (usable && hold.ready) {
    if (is_ready(hold, view)) return true;
    hold.ready = false;
    refresh(hold, view);
    relented_ = true;
  }
  Plan plan = best_plan(demand, view, is_usable);
  if (plan.empty()) return usable;
  // What a match is on its way to take still looks free.
  const auto is_in_flux = [&](const auto& part) { return view.layout.find(part.first)->whole->held(); };
  if (usable && std::ranges::any_of(plan, is_in_flux)) return true;
  if (!usable || wait_for(plan, demand, view) < wait_for(hold.plan, demand, view)) settle(hold, std::move(plan), view);
  if (view.now.boot >= hold.settled + hold.longest_wait) avoid_endless_jobs(hold, is_usable, view);
  return true;
}

void HeldRoom::avoid_endless_jobs(Hold& hold, const Filter& usable, const View& view) {
  const Demand& demand = view.demands.at(hold.demand);
  std::set<std::string> stuck;
  for (const auto& [whole, nodes] : hold.plan) {
    if (outlook(*view.layout.find(whole), demand, view).wait_for(nodes).unforeseen_cores > 0) stuck.insert(whole);
  }
  if (stuck.empty()) return;
  Plan plan =
      best_plan(demand, view, [&](const Machine& each) { return !stuck.contains(each.whole->name()) && usable(each); });
  if (plan.empty()) return;
  hold.given_up = std::move(stuck);
  hold.longest_wait *= 2;
  settle(hold, std::move(plan), view);
}

void HeldRoom::hold_for(Demand& demand, const Turns::Line& line, Turns& turns, Referee& referee) {
  const View& view = referee.view();
  const std::int64_t nodes = demand.nodes();
  const auto is_usable = [&](const Machine& machine) {
    return !keeps_refusing(demand, machine, view.now.boot) && turns.could_have(demand, machine);
  };
  std::int64_t held = std::ranges::count(holds_, demand.name(), &Hold::demand);
  if (held == 0) {
    const Plan anywhere = best_plan(demand, view, is_usable);
    const bool hopeless = nodes > 1 && !may_start_whole(demand, anywhere, referee);
    if (hopeless) turns.pass_over(demand);
    if (hopeless || anywhere.empty()) return;
  }
  const std::size_t most_places = view.layout.machines().size() / kSlotsPerFurtherHold;
  for (; (held + 1) * nodes <= demand.unmatched_jobs() - demand.promises; ++held) {
    if (held > 0 && (nodes > 1 || places_.size() >= most_places)) return;
    const Standing standing =
        view.shares.standing(line.submitter, held * (demand.fixed_charge() ? demand.fixed_charge()->cores : 1));
    const bool passed = held == 0 && is_passed_by_own_jobs(demand, line, turns, view);
    Plan plan = best_plan(demand, view, [&](const Machine& machine) {
      return !places_.contains(machine.whole->name()) && is_usable(machine) &&
             turns.leads_own_line(line, demand, machine) && (passed || turns.leads_others(line, standing, machine));
    });
    if (plan.empty()) {
      if (held == 0) out_of_turn_.insert(demand.name());
      return;
    }
    settle(holds_.emplace_back(Hold{demand.name()}), std::move(plan), view);
  }
}

// A submitter whose small jobs keep it at its share may never be seen to stand best, though it has had many turns.
// The start of a job as large does not count, or each would earn the next its room, whatever the submitter's share.
bool HeldRoom::is_passed_by_own_jobs(Demand& demand, const Turns::Line& line, Turns& turns, const View& view) const {
  return std::ranges::any_of(view.layout.machines(), [&](const auto& entry) {
    const Machine& machine = entry.second;
    const auto start = machine.latest_starts.find(demand.user());
    return machine.whole && start != machine.latest_starts.end() && start->second.at > last_look_ &&
           !start->second.size.covers(machine.taken_by(demand)) && turns.could_have(demand, machine) &&
           turns.leads_own_line(line, demand, machine);
  });
}

// Empty if the allowed machines could not hold the job, or if it is no larger than the jobs on them.
HeldRoom::Plan HeldRoom::best_plan(const Demand& demand, const View& view, const Filter& allowed) {
  struct Option {
    Outlook::Wait wait;
    double busy_cores = 0;
    const Machine* machine = nullptr;
  };
  std::int64_t unplaced = demand.nodes();
  std::vector<Option> options;
  for (const auto& [name, machine] : view.layout.machines()) {
    if (machine.whole == nullptr || machine.whole->resources().empty()) continue;
    ++pairs_judged_;
    if (unplaced == 1 && !machine.needs_several_to_end(demand)) continue;
    const Outlook ahead = outlook(machine, demand, view);
    double unforeseen = 0;
    for (std::int64_t node = 1, most = std::min(unplaced, ahead.most_nodes()); node <= most; ++node) {
      Outlook::Wait wait = ahead.wait_for(node);
      wait.unforeseen_cores -= std::exchange(unforeseen, wait.unforeseen_cores);
      options.push_back({wait, (ahead.room(node) -= machine.unclaimed()).cores(), &machine});
    }
  }
  std::ranges::stable_sort(options, [](const Option& a, const Option& b) {
    return std::tie(a.wait, a.busy_cores) < std::tie(b.wait, b.busy_cores);
  });
  Plan plan;
  for (const Option& option : options) {
    if (!allowed(*option.machine)) continue;
    ++plan[option.machine->whole->name()];
    if (--unplaced == 0) return plan;
  }
  return {};
}

Outlook::Wait HeldRoom::wait_for(const Plan& plan, const Demand& demand, const View& view) const {
  Outlook::Wait all{.until = view.now.boot};
  for (const auto& [whole, nodes] : plan) {
    const Outlook::Wait wait = outlook(*view.layout.find(whole), demand, view).wait_for(nodes);
    all = {all.unforeseen_cores + wait.unforeseen_cores, std::max(all.until, wait.until)};
  }
  return all;
}

}  // namespace gleaner::negotiator
