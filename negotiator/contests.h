// negotiator/contests.h: jobs that found no free slot, displacing jobs that a machine ranks lower.
//
// A match names the claimed slots that are to make way: a static slot, or the fewest and least favoured pieces of a
// partitionable one that leave room. The startd's ads then show the promise, so a new negotiator knows of it too.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "negotiator/round.h"

namespace gleaner::negotiator {

// Those to displace, out of pieces that are in the order that they should go. None if no number of them would do.
std::vector<Slot*> fewest_to_displace(const Demand& demand, const Slot& whole, const std::vector<Slot*>& in_order);
// Not while a match for the slot is on its way, or soon after it refused the demand.
bool may_contest(const Demand& demand, const Slot& whole, Time now);

class Contests : public Policy {
 public:
  // Call the first before a slot's ad changes or goes, and the second after it has changed.
  void forget(Slot& slot);
  void learn(Slot& slot);
  void changed(const Slot& slot);

  // At most one award for each whole slot, which is held until the startd answers.
  std::vector<Award> play(const std::unordered_set<Demand*>& waiting, std::unordered_map<std::string, Slot>& slots,
                          Referee& referee);
  std::set<Slot*> promised_to(const std::string& demand) const;
  // Slots promised to more jobs than a demand has left. Each is given once.
  std::vector<const Slot*> take_needless(const std::unordered_map<std::string, Demand>& demands);
  // Of promises made for any cause.
  void explain(const Demand& demand, const View& view, std::vector<std::string>& reasons) const override;

 private:
  std::int64_t unpromised_jobs(const Demand& demand) const;

  std::map<std::string, std::set<Slot*>> contestable_;  // By the whole slot's name.
  std::map<std::string, std::set<Slot*>> promised_;     // By the demand's.
  std::set<std::string> changed_;
  std::set<const Slot*> released_;
};

}  // namespace gleaner::negotiator
