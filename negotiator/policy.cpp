#include "negotiator/policy.h"

#include <algorithm>

namespace gleaner::negotiator {

std::optional<std::string> Referee::veto(Demand& demand, const Slot& slot) {
  for (const Policy* policy : policies_) {
    std::optional<std::string> reason = policy->veto(demand, slot, view_);
    if (!reason) continue;
    demand.vetoed_at.insert(slot.name());
    has_vetoed_ = true;
    return reason;
  }
  return std::nullopt;
}

std::optional<std::string> Referee::veto(Demand& demand, const Slot& whole, const std::vector<Slot*>& displaced) {
  const auto count_them = [&](int sign) {
    for (const Slot* piece : displaced) {
      if (const Claim* claim = view_.holdings.on(piece->name())) shares_.expect(claim->charge, sign);
    }
  };
  count_them(-1);
  std::optional<std::string> reason = veto(demand, whole);
  count_them(1);
  return reason;
}

bool Referee::favours(const Demand& demand, const Slot& slot) const {
  return std::ranges::any_of(policies_, [&](const Policy* policy) { return policy->favours(demand, slot); });
}

Award Referee::grant(Demand& demand, Slot& slot, const Portion& portion) {
  Award award{&slot, &demand, portion, {}, demand.charge_at(slot)};
  slot.hold(portion);
  ++demand.held_jobs;
  shares_.expect(award.charge, 1);
  for (Policy* policy : policies_) policy->awarded(award, 1);
  return award;
}

void Referee::take_back(const Award& award) {
  award.slot->release(award.portion);
  --award.demand->held_jobs;
  shares_.expect(award.charge, -1);
  for (Policy* policy : policies_) policy->awarded(award, -1);
}

}  // namespace gleaner::negotiator
