// negotiator/round.h: one round of matching. Submitters take turns, a job at a time, and each job gets the slot that
// ranks best for it. The round ends when no waiting job suits any slot that it was offered.
// A job doesn't get a slot from which another that is waiting would at once displace it: that one is served first.
#pragma once

#include <span>
#include <unordered_set>
#include <vector>

#include "negotiator/open_slots.h"
#include "negotiator/policy.h"

namespace gleaner::negotiator {

// The pool's own ranks, evaluated in the machine's ad. The order is pre_job, the job's Rank, the machine's, post_job.
// Room that is reserved for the job comes after its own Rank. Among equals the fullest slot wins, which leaves the most
// room for large jobs.
struct Ranks {
  classad::Expr pre_job, post_job;
  bool may_displace = true;
  std::size_t fewest_to_sift = 32;  // Fewer slots are quicker judged one by one. The matches are the same.
};

// How many slots gave a demand each answer.
struct Reasons {
  std::size_t taken = 0;  // Claimed, full, or with their owners.
  std::size_t refused_lately = 0;
  std::size_t rejected_by_job = 0;
  std::size_t rejected_by_machine = 0;
  std::size_t too_small = 0;
  std::size_t suitable = 0;

  bool operator==(const Reasons&) const = default;
};

struct Bid {
  Demand* demand = nullptr;
  std::span<Slot* const> slots;
  Reasons reasons;  // Filled in by the round.
};

struct Round {
  std::vector<Award> awards;  // One for each pair and charge, in the order that they were first made.
  // Those in a pair that failed for a reason that time alone could change.
  std::unordered_set<Slot*> timed_slots;
  std::unordered_set<Demand*> timed_demands;
  std::size_t pairs_judged = 0;
};

// The bids name open slots only.
Round play_round(std::span<Bid> bids, OpenSlots& open, const Ranks& ranks, Referee& referee);

}  // namespace gleaner::negotiator
