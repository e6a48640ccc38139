#include "negotiator/recalls.h"

#include <algorithm>
#include <tuple>

#include "classad/match.h"
#include "job/attributes.h"

namespace gleaner::negotiator {
namespace {

constexpr int kReviewsPerHalfLife = 200;
// A step is one look at a claim or a rival.
constexpr std::int64_t kStepsWithoutRest = 5000;
constexpr Duration kRestPerStep = 10us, kLongestRest = 10s;

const Slot* slot_named(const View& view, const std::string& name) {
  const auto found = view.slots.find(name);
  return found == view.slots.end() ? nullptr : &found->second;
}

// One submitter's job that would be served before another of its own.
bool is_ahead(const Demand& rival, const Demand& own) {
  return rival.priority() != own.priority() ? rival.priority() > own.priority() : rival.queued_at() < own.queued_at();
}

}  // namespace

class Recalls::Review {
 public:
  Review(Recalls& recalls, const View& view, const Limits& limits, std::span<Policy* const> policies)
      : recalls_(recalls), view_(view), limits_(limits), policies_(policies) {}

  // Claims that one demand gave rise to, and that are charged alike.
  void judge(std::vector<const Claim*> claims) {
    const job::Charge& charge = claims.front()->charge;
    if (std::ranges::any_of(policies_, [&](const Policy* policy) { return policy->reclaims(charge, view_); }))
      return recall_if(claims, [](const Claim&) { return true; });
    const auto found = view_.demands.find(claims.front()->demand);
    const Demand* own = found == view_.demands.end() ? nullptr : &found->second;
    if (own != nullptr) recall_for_rank(*own, claims);
    steps += std::ssize(view_.waiting);
    std::map<std::string_view, bool> owed;
    for (const Demand* rival : view_.waiting) {
      if (rival->submitter() == charge.submitter) {
        if (own == nullptr || !is_ahead(*rival, *own)) continue;
      } else {
        contested = true;
        const auto [known, is_new] = owed.try_emplace(rival->submitter());
        if (is_new) known->second = view_.shares.is_owed(rival->submitter(), charge);
        if (!known->second) continue;
      }
      if (!claims.empty()) recall_for(*rival, charge, claims);
    }
  }

  std::set<std::string> recalled;
  std::int64_t steps = 0;
  bool contested = false;

 private:
  template <class Predicate>
  void recall_if(std::vector<const Claim*>& claims, const Predicate& wanted) {
    steps += std::ssize(claims);
    std::erase_if(claims, [&](const Claim* claim) { return wanted(*claim) && recalled.insert(claim->name).second; });
  }

  bool could_start(const Demand& demand, const Slot& slot, const job::Charge& ending) const {
    return !limits_.obstacle(demand.charge_at(slot), &ending, view_) &&
           std::ranges::none_of(policies_, [&](const Policy* policy) {
             return policy != &limits_ && policy->veto(demand, slot, view_);
           });
  }

  // The free slots that only a limit keeps from the demand, and that the ending job would let it have.
  template <class Predicate>
  bool any_unblocked(const Demand& demand, const job::Charge& ending, const Predicate& wanted) const {
    if (demand.vetoed_at.empty()) return false;
    if (demand.fixed_charge() && limits_.obstacle(*demand.fixed_charge(), &ending, view_)) return false;
    return std::ranges::any_of(demand.vetoed_at, [&](const std::string& name) {
      const Slot* slot = slot_named(view_, name);
      return slot != nullptr && slot->open() && limits_.veto(demand, *slot, view_) &&
             could_start(demand, *slot, ending) && wanted(*slot);
    });
  }

  void recall_for(const Demand& rival, const job::Charge& charge, std::vector<const Claim*>& claims) {
    if (any_unblocked(rival, charge, [](const Slot&) { return true; }))
      return recall_if(claims, [](const Claim&) { return true; });
    if (rival.fixed_charge() && limits_.obstacle(*rival.fixed_charge(), &charge, view_)) return;
    const Reach& reach = recalls_.reach_of(rival, view_);
    if (reach.slots.empty()) return;
    recall_if(claims, [&](const Claim& claim) {
      const auto usable = reach.slots.find(claim.whole_slot);
      return usable != reach.slots.end() && std::ranges::count(usable->second, claim.slot) != 0 &&
             could_start(rival, view_.slots.at(claim.whole_slot), charge);
    });
  }

  void recall_for_rank(const Demand& own, std::vector<const Claim*>& claims) {
    const classad::Expr* rank = own.ad().find(job::attr::kRank);
    if (rank == nullptr || rank->kind() == classad::Expr::Kind::literal) return;
    std::optional<double> best;
    any_unblocked(own, claims.front()->charge, [&](const Slot& slot) {
      best = std::max(best, std::optional(classad::rank(own.ad(), slot.ad())));
      return false;
    });
    if (!best) return;
    recall_if(claims, [&](const Claim& claim) {
      const Slot* whole = slot_named(view_, claim.whole_slot);
      return whole != nullptr && classad::rank(own.ad(), whole->ad()) < *best;
    });
  }

  Recalls& recalls_;
  const View& view_;
  const Limits& limits_;
  std::span<Policy* const> policies_;
};

void Recalls::whole_slot_changed(const std::string& name) {
  for (auto& [demand, reach] : reaches_) reach.outdated.insert(name);
}

void Recalls::forget(const Demand& demand) {
  reaches_.erase(&demand);
  stale_ = true;
}

const Recalls::Reach& Recalls::reach_of(const Demand& demand, const View& view) {
  const auto [entry, is_new] = reaches_.try_emplace(&demand);
  Reach& reach = entry->second;
  if (is_new) {
    for (const auto& [name, claims] : view.holdings.by_whole_slot()) reach.outdated.insert(reach.outdated.end(), name);
  }
  refresh(reach, demand, view);
  reach.consulted = true;
  return reach;
}

bool Recalls::refresh(Reach& reach, const Demand& demand, const View& view) {
  bool changed = false;
  for (const std::string& name : std::exchange(reach.outdated, {})) {
    std::vector<std::string> usable;
    const Slot* whole = slot_named(view, name);
    const auto claims = view.holdings.by_whole_slot().find(name);
    if (whole != nullptr && claims != view.holdings.by_whole_slot().end()) {
      for (const Claim* claim : claims->second) {
        const Slot* piece = slot_named(view, claim->slot);
        if (piece == nullptr) continue;
        // The machine would give the slot back to the job that it prefers.
        if (piece->choosy() && classad::rank(piece->ad(), demand.ad()) < piece->ad().get_real(job::attr::kCurrentRank))
          continue;
        if (whole->would_suit(demand.ad(), {&piece, 1})) usable.push_back(claim->slot);
      }
    }
    const auto before = reach.slots.extract(name);
    changed |= before ? before.mapped() != usable : !usable.empty();
    if (!usable.empty()) reach.slots.emplace(name, std::move(usable));
  }
  return changed;
}

std::optional<std::set<std::string>> Recalls::review(const View& view, const Limits& limits,
                                                     std::span<Policy* const> policies) {
  put_off_ = view.now.boot < rested_at_;
  if (put_off_) return std::nullopt;
  std::set<std::string> named;
  for (Policy* policy : policies) policy->recall(view, named);
  stale_ |= named != named_;
  named_ = std::move(named);
  if (next_review_ && *next_review_ <= view.now.boot) {
    stale_ = true;
    next_review_.reset();
    std::erase_if(reaches_, [](const auto& entry) { return !entry.second.consulted; });
    for (const auto& [name, claims] : view.holdings.by_whole_slot()) {
      const Slot* whole = slot_named(view, name);
      if (whole != nullptr && whole->dependencies().reads_clock) whole_slot_changed(name);
    }
    std::erase_if(reaches_, [](const auto& entry) { return entry.first->dependencies().reads_clock; });
  }
  for (auto& [demand, reach] : reaches_) {
    if (reach.consulted) stale_ |= refresh(reach, *demand, view);
  }
  if (!std::exchange(stale_, false)) return std::nullopt;

  for (auto& [demand, reach] : reaches_) reach.consulted = false;
  Review review(*this, view, limits, policies);
  std::map<std::string_view, std::vector<std::vector<const Claim*>>> alike;  // By demand, and then by charge.
  for (const auto& [name, claim] : view.holdings.claims()) {
    if (named_.contains(claim.slot) || named_.contains(claim.whole_slot)) {
      review.recalled.insert(name);
      continue;
    }
    auto& kinds = alike[claim.demand];
    const auto kind = std::ranges::find(kinds, claim.charge, [](const auto& each) { return each.front()->charge; });
    (kind == kinds.end() ? kinds.emplace_back() : *kind).push_back(&claim);
  }
  for (auto& [demand, kinds] : alike) {
    for (std::vector<const Claim*>& claims : kinds) review.judge(std::move(claims));
  }
  if (const std::int64_t steps = review.steps + std::ssize(view.holdings.claims()); steps > kStepsWithoutRest)
    rested_at_ = view.now.boot + std::min(steps * kRestPerStep, kLongestRest);
  if (!review.contested && reaches_.empty()) {
    next_review_.reset();
  } else if (!next_review_) {
    next_review_ = view.now.boot + std::max<Duration>(1s, view.shares.usage().half_life() / kReviewsPerHalfLife);
  }
  if (review.recalled == recalled_) return std::nullopt;
  return recalled_ = std::move(review.recalled);
}

}  // namespace gleaner::negotiator
