// negotiator/outlook.h: when a busy machine would have room for a large job, if no other job started there.
#pragma once

#include <optional>
#include <vector>

#include "negotiator/layout.h"

namespace gleaner::negotiator {

class Outlook {
 public:
  // If `may_evict`, smaller standard jobs can be moved away.
  Outlook(const Layout& layout, const Machine& machine, const Demand& demand, bool may_evict, Time now);

  std::int64_t most_nodes() const;
  // Whether a job of that size and rank, with that ad, could be moved away when the room is needed.
  bool is_movable(const classad::ClassAd& ad, const Amounts& size, double rank) const;

  struct Wait {
    double unforeseen_cores = 0;  // Of the room, how much has jobs that may run for any time.
    Time until;                   // When the rest is free.

    auto operator<=>(const Wait&) const = default;
  };
  Wait wait_for(std::int64_t nodes) const;
  // What must stay free now, besides what the jobs that can be moved, or that end by then, will leave.
  Amounts to_keep(std::int64_t nodes, Time until) const;
  // Whether moving jobs away is all that it takes, and which.
  bool is_ready(std::int64_t nodes) const;
  std::vector<Slot*> to_move(std::int64_t nodes) const;
  Amounts room(std::int64_t nodes) const { return each_.times(static_cast<double>(nodes)); }

 private:
  Amounts each_, unclaimed_, capacity_;
  std::vector<Piece> movable_;
  std::vector<Piece> ending_;  // The first to end is first.
  double all_cores_, rank_;
  bool may_evict_;
  Time now_;
};

}  // namespace gleaner::negotiator
