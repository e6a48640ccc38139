// wire/patience.h: how long a peer across the network may be silent before its link counts as dead.
// The other waits of a link follow from that, so that one which matters to a lease is made again well within it.
#pragma once

#include <algorithm>

#include "base/clock.h"

namespace gleaner::wire {

class Patience {
 public:
  static constexpr Duration kShortest = 2s;
  static constexpr Duration kLongest = 70s;

  constexpr Patience() = default;
  constexpr explicit Patience(Duration silence) : silence_(std::clamp(silence, kShortest, kLongest)) {}
  static constexpr Patience within(Duration lease) { return Patience(lease / 3); }

  constexpr Duration silence() const { return silence_; }
  constexpr Duration ping_gap() const { return silence_ * 2 / 7; }
  constexpr Duration for_connecting() const { return std::min<Duration>(silence_, 15s); }
  constexpr Duration for_handshake() const { return std::min<Duration>(silence_, 20s); }
  constexpr Duration longest_pause() const { return silence_ / 7; }  // Between tries.

  auto operator<=>(const Patience&) const = default;

 private:
  Duration silence_ = kLongest;
};

}  // namespace gleaner::wire
