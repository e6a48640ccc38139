// negotiator/policy.h: how a policy takes part in matching, and the referee through whom every award is made.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "negotiator/holdings.h"
#include "negotiator/layout.h"
#include "negotiator/parties.h"
#include "negotiator/shares.h"

namespace gleaner::negotiator {

struct Award {
  Slot* slot = nullptr;
  Demand* demand = nullptr;
  Portion portion;
  std::vector<Slot*> displaced;
  job::Charge charge;  // For each of its claims.
};

// The pool as it stands, awards of this pass included.
struct View {
  const std::unordered_map<std::string, Slot>& slots;
  const std::unordered_map<std::string, Demand>& demands;
  const std::unordered_set<Demand*>& waiting;
  const Layout& layout;
  const Holdings& holdings;
  const Shares& shares;
  Now now;
};

class Policy {
 public:
  virtual ~Policy() = default;

  // Why one more of the demand's jobs may not have this slot, which suits it: a sentence for the job's owner.
  virtual std::optional<std::string> veto(const Demand&, const Slot&, const View&) const { return std::nullopt; }
  // Whether the slot has room that is kept for the demand, which should then leave other slots to other jobs.
  virtual bool favours(const Demand&, const Slot&) const { return false; }
  // One job was given a slot (1), or a moment later had it taken back (-1).
  virtual void awarded(const Award&, int /*sign*/) {}
  // Asked as each pass begins. If a veto may have lapsed, the demands that met one are tried again.
  virtual bool relented(const View&) { return false; }
  // Asked as each pass ends. A claim takes no further job for as long as its slot, or its whole slot, is named.
  virtual void recall(const View&, std::set<std::string>& /*slots*/) {}
  // Whether every claim that is charged so is to take no further job.
  virtual bool reclaims(const job::Charge&, const View&) const { return false; }
  // Sentences for `condor_q -analyze`, besides the vetoes that the demand has met.
  virtual void explain(const Demand&, const View&, std::vector<std::string>& /*reasons*/) const {}
  // When it needs a pass, if nothing else happens.
  virtual std::optional<Time> next_wake() const { return std::nullopt; }
};

// For the length of one pass.
class Referee {
 public:
  Referee(const View& view, Shares& shares, std::vector<Policy*> policies)
      : view_(view), shares_(shares), policies_(std::move(policies)) {}

  const View& view() const { return view_; }
  // The first policy's objection. The demand remembers the slot, to be tried again and explained.
  std::optional<std::string> veto(Demand& demand, const Slot& slot);
  // As it would be once those pieces' jobs had left, and given back what they have of any limit.
  std::optional<std::string> veto(Demand& demand, const Slot& whole, const std::vector<Slot*>& displaced);
  bool favours(const Demand& demand, const Slot& slot) const;
  bool has_vetoed() const { return has_vetoed_; }
  // Holds back the portion and one job, charges the job's submitter and tells the policies.
  Award grant(Demand& demand, Slot& slot, const Portion& portion);
  void take_back(const Award& award);

 private:
  View view_;
  Shares& shares_;
  std::vector<Policy*> policies_;
  bool has_vetoed_ = false;
};

}  // namespace gleaner::negotiator
