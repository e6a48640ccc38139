// base/pace.h: lets a burst of events go at once, and spaces out those of a longer stream so that they can share work.
#pragma once

#include <algorithm>

#include "base/clock.h"

namespace gleaner {

class Pace {
 public:
  Pace(Duration gap, int burst) : gap_(gap), credit_(gap * (burst - 1)) {}

  Time next_allowed() const { return due_ - credit_; }
  // One that went before it was allowed counts too, but runs up no debt.
  void note(Time now) { due_ = std::clamp(due_, now, now + credit_) + gap_; }

 private:
  Duration gap_, credit_;
  Time due_;
};

}  // namespace gleaner
