// negotiator/preemption.h: jobs that found no free slot, displacing those of submitters who have more than their share.
//
// Besides PREEMPTION_REQUIREMENTS, the slot must be one that would go to the newcomer if its job ended. Afterwards the
// reverse is not so, and while priorities drift it is not allowed either, so two submitters can't take turns at it.
#pragma once

#include <map>
#include <vector>

#include "negotiator/turns.h"

namespace gleaner::negotiator {

// How long a submitter who was displaced may not displace the one who did it.
inline constexpr Duration kTruce = 1h;
// Priorities and run times change while no ad does.
inline constexpr Duration kLongestPreemptionGap = 60s;

class Preemption : public Policy {
 public:
  // Each is evaluated in the claimed slot's ad, with the waiting job as its target.
  struct Rules {
    classad::Expr requirements, rank;
  };

  void configure(Rules rules, bool may_displace);
  const Rules& rules() const { return rules_; }
  // At most one award for each whole slot, which is held until the startd answers.
  std::vector<Award> play(Referee& referee);
  void explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const override;
  std::optional<Time> next_wake() const override { return wake_; }

 private:
  class Sweep;

  Rules rules_;
  bool enabled_ = false;
  std::map<std::pair<std::string, std::string>, Time> truces_;  // By who may not displace whom.
  std::vector<std::string> unanswered_;                         // Whole slots.
  std::map<std::string, std::string> obstacles_;                // In the last sweep, by demand.
  Time next_sweep_;
  std::optional<Time> wake_;
};

}  // namespace gleaner::negotiator
