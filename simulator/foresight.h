// simulator/foresight.h: how long a workstation's policy will have nothing to say, if only the clock moves.
// A real startd asks its policy every second. A month of that takes too long, so these ask it about the future, and
// search for the first second at which it answers differently. An answer that changes and changes back between two of
// the times tried is missed.
#pragma once

#include "startd/claims.h"

namespace gleaner::simulator {

// They look no further ahead than this.
inline constexpr Duration kHorizon = 20min;

struct Present {
  const startd::Policy& policy;
  Now now;
  std::optional<std::int64_t> idle;  // Seconds. Nothing while the owner is at the keyboard.
};

// On which a slot is offered.
struct Terms {
  bool is_owners = false;
  classad::Expr start;  // What is left of it for a job to meet.

  // Whether some job could start there, if it were free.
  bool are_open() const;
  bool operator==(const Terms&) const = default;
};

Terms terms_of(const classad::ClassAd& slot, const startd::Policy& policy);

// `guess` is tried first.
Duration until_offer_changes(const startd::Slot& slot, const Present& present, Duration guess);
Duration until_next_order(const startd::Claims::Running& running, const Present& present, Duration guess);

}  // namespace gleaner::simulator
