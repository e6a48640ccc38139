#include "negotiator/savings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "negotiator/outlook.h"

namespace gleaner::negotiator {
namespace {

constexpr std::size_t kMaxSavers = 64;  // Each award is checked against them all.

Need need_of(const Demand& demand) { return {*demand.fixed_charge(), demand.nodes()}; }

// Room is held only for a job that its limits let start, so even one unit must be saved for it first.
bool needs_room_held(const Demand& demand, const View& view) {
  return std::ranges::any_of(view.layout.machines(), [&](const auto& entry) {
    const Machine& machine = entry.second;
    return machine.whole != nullptr && machine.needs_several_to_end(demand) && machine.could_run(demand);
  });
}

struct Claimant {
  Standing standing;
  const Demand* demand = nullptr;
};

// Those that lack some of a limit. A job stands as its last core would, and never ahead of its submitter's earlier
// ones.
std::vector<Claimant> claimants_in_order(const Limits& limits, const View& view) {
  std::vector<Claimant> line;
  for (const Demand* demand : view.waiting) {
    if (!demand->fixed_charge()) continue;
    const Shortage shortage = limits.shortage(need_of(*demand), view);
    if (!shortage.limits.empty() && !shortage.hopeless) line.push_back({{}, demand});
  }
  std::ranges::sort(line, [](const Claimant& a, const Claimant& b) { return goes_before(*a.demand, *b.demand); });
  std::map<std::string_view, Standing> latest;
  for (auto& [standing, demand] : line) {
    Standing& own = latest[demand->submitter()];
    // Its size must not count against its group, or a group's own small jobs would always come first.
    Standing next = view.shares.standing(demand->submitter());
    next.back() = view.shares.standing(demand->submitter(), demand->fixed_charge()->cores * demand->nodes() - 1).back();
    own = std::max(own, next);
    standing = own;
  }
  std::ranges::stable_sort(line, {}, &Claimant::standing);
  return line;
}

}  // namespace

void Savings::configure(std::optional<Duration> patience, Ceilings ceilings) {
  limits_.configure(std::move(ceilings));
  if (std::exchange(patience_, patience) == patience) return;
  savers_.clear();
  first_at_last_look_.clear();
  next_look_ = {};
}

bool Savings::could_start(const Demand& demand, const View& view, const Policy& reservations) const {
  if (limits_.shortage(need_of(demand), view).hopeless) return false;
  std::int64_t room = 0;
  return std::ranges::any_of(view.layout.machines(), [&](const auto& entry) {
    const Machine& machine = entry.second;
    if (machine.whole == nullptr || !machine.could_run(demand) || reservations.veto(demand, *machine.whole, view))
      return false;
    return (room += Outlook(view.layout, machine, demand, false, view.now.boot).most_nodes()) >= demand.nodes();
  });
}

void Savings::look_at_line(const View& view, const Policy& reservations) {
  std::erase_if(savers_,
                [&](const Saver& saver) { return !could_start(view.demands.at(saver.demand), view, reservations); });
  std::set<std::string> spoken_for;
  for (const Saver& saver : savers_) spoken_for.merge(limits_.shortage(saver.need, view).limits);
  const std::set<std::string> first_before = std::exchange(first_at_last_look_, {});
  for (const auto& [standing, demand] : claimants_in_order(limits_, view)) {
    Shortage shortage = limits_.shortage(need_of(*demand), view);
    const auto is_spoken_for = [&spoken_for](const std::string& limit) { return spoken_for.contains(limit); };
    if (std::ranges::any_of(shortage.limits, is_spoken_for) || !could_start(*demand, view, reservations)) continue;
    spoken_for.merge(shortage.limits);
    if (!shortage.several && !needs_room_held(*demand, view)) continue;
    first_at_last_look_.insert(demand->name());
    if (first_before.contains(demand->name()) && savers_.size() < kMaxSavers)
      savers_.push_back({demand->name(), need_of(*demand)});
  }
}

void Savings::review(const View& view, const Policy& reservations) {
  const std::size_t before = savers_.size();
  std::erase_if(savers_, [&](const Saver& saver) {
    const auto demand = view.demands.find(saver.demand);
    return saver.granted > 0 || demand == view.demands.end() || demand->second.unmatched_jobs() <= 0 ||
           demand->second.fixed_charge() != saver.need.each;
  });
  changed_ |= savers_.size() != before;
  needs_look_ = patience_ && !view.waiting.empty();
  if (!needs_look_ || view.now.boot < next_look_) return;
  changed_ |= !savers_.empty();
  look_at_line(view, reservations);
  changed_ |= !savers_.empty();
  next_look_ = view.now.boot + std::max<Duration>(*patience_, 1s);
}

void Savings::awarded(const Award& award, int sign) {
  for (Saver& saver : savers_) {
    if (saver.demand == award.demand->name()) saver.granted += sign;
  }
}

std::optional<std::string> Savings::objection(const Demand& demand, const job::Charge& charge, const View& view) const {
  for (const Saver& saver : savers_) {
    if (saver.demand == demand.name()) break;
    if (saver.granted > 0) continue;
    if (const auto limit = limits_.contested(saver.need, charge, false, view)) {
      return fmt::format("What is free of the {} is being saved up for a larger job of {} that came first.", *limit,
                         printable(saver.need.each.submitter));
    }
  }
  return std::nullopt;
}

std::optional<std::string> Savings::veto(const Demand& demand, const Slot& slot, const View& view) const {
  return savers_.empty() ? std::nullopt : objection(demand, demand.charge_at(slot), view);
}

bool Savings::reclaims(const job::Charge& running, const View& view) const {
  return std::ranges::any_of(savers_, [&](const Saver& saver) {
    return saver.granted == 0 && limits_.contested(saver.need, running, true, view);
  });
}

void Savings::explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const {
  if (std::ranges::count(savers_, demand.name(), &Saver::demand) != 0)
    reasons.emplace_back("What it needs of its limits is being saved up for it, as other jobs end.");
  if (!demand.fixed_charge()) return;
  if (auto reason = objection(demand, *demand.fixed_charge(), view)) reasons.push_back(std::move(*reason));
}

}  // namespace gleaner::negotiator
