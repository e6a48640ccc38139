// negotiator/preemption.h: jobs that found no free slot, displacing those of submitters who have more than their share.
//
// Besides PREEMPTION_REQUIREMENTS, the slot must be one that would go to the newcomer if its job ended. Afterwards the
// reverse is not so, until priorities drift. So a submitter who was displaced needs a lead to displace others, and the
// lead doubles each time that it comes round: submitters can't go on taking turns at losing their work.
#pragma once

#include <map>
#include <vector>

#include "negotiator/turns.h"

namespace gleaner::negotiator {

// How long after it was last displaced a submitter needs a lead.
inline constexpr Duration kMemoryOfSetback = 24h * 7;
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
  struct Setback {
    Time last;
    double lead = 1;           // How many times better it must stand.
    bool has_answered = true;  // It has displaced another since.
  };

  Rules rules_;
  bool enabled_ = false;
  std::map<std::string, Setback> setbacks_;       // By submitter.
  std::vector<std::string> unanswered_;           // Whole slots.
  std::map<std::string, std::string> obstacles_;  // In the last sweep, by demand.
  Time next_sweep_;
  std::optional<Time> wake_;
};

}  // namespace gleaner::negotiator
