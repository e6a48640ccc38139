// negotiator/recalls.h: the claims that are to take no further job, said before their jobs end.
//
// A submit host reuses a claim without asking. Nobody knows which job will end next, so every claim is recalled that a
// more deserving job could use, and the recall is lifted once that job has been served. A claim is also recalled when
// it counts against a limit that has been passed, or that keeps a more deserving job from a free slot, or its own jobs
// from a machine that they rank higher; and when a policy asks for it.
//
// A review looks at every claim. So in a large pool it is followed by a rest in proportion, and a claim's end costs the
// same however many there are. No limit is passed meanwhile: a claim that is recalled late just runs one more job.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/limits.h"

namespace gleaner::negotiator {

class Recalls {
 public:
  // Who waits, in what order, or what is in use or allowed.
  void something_changed() { stale_ = true; }
  void whole_slot_changed(const std::string& name);
  // It has gone, or may suit other slots than it did.
  void forget(const Demand& demand);

  // The names of the recalled claims, if they have changed.
  std::optional<std::set<std::string>> review(const View& view, const Limits& limits,
                                              std::span<Policy* const> policies);
  // Priorities drift while submitters compete.
  std::optional<Time> next_wake() const { return put_off_ ? rested_at_ : next_review_; }

 private:
  // The claimed slots that a demand could use if their jobs ended.
  struct Reach {
    std::map<std::string, std::vector<std::string>> slots;  // By whole slot.
    std::set<std::string> outdated;
    bool consulted = false;  // In the last review.
  };
  class Review;

  const Reach& reach_of(const Demand& demand, const View& view);
  static bool refresh(Reach& reach, const Demand& demand, const View& view);

  std::unordered_map<const Demand*, Reach> reaches_;
  std::set<std::string> named_, recalled_;
  std::optional<Time> next_review_;
  Time rested_at_;
  bool stale_ = false, put_off_ = false;
};

}  // namespace gleaner::negotiator
