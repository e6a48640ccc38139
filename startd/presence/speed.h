// startd/presence/speed.h: how fast one of this machine's cores is, for jobs to rank machines by.
#pragma once

#include <cstdint>

#include "base/clock.h"

namespace gleaner::startd {

struct Speed {
  std::int64_t mips = 0;    // Millions of integer operations a second.
  std::int64_t kflops = 0;  // Thousands of floating-point ones.
};

// Uses about this much processor time. It keeps the best of many short rounds, each timed by the processor time that
// it got, so other work on the machine hardly matters.
Speed measure_speed(Duration budget);

}  // namespace gleaner::startd
