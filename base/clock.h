// base/clock.h: the two clocks. Durations and deadlines use the boot clock; only what people read uses the wall's.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace gleaner {

// CLOCK_BOOTTIME: steady_clock stops while a desktop sleeps, and a lease must not.
struct BootClock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<BootClock>;
  static constexpr bool is_steady = true;

  static time_point now() {
    timespec now{};
    ::clock_gettime(CLOCK_BOOTTIME, &now);
    return time_point(std::chrono::seconds(now.tv_sec) + duration(now.tv_nsec));
  }
};

using Time = BootClock::time_point;
using Duration = BootClock::duration;
using namespace std::chrono_literals;

// Seconds since 1970, as ads and event logs count them.
using UnixTime = std::int64_t;

// One reading of both clocks, which is how state machines are told the time.
struct Now {
  Time boot;
  UnixTime wall = 0;

  static Now read() { return {BootClock::now(), std::time(nullptr)}; }
};

inline std::int64_t whole_seconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::seconds>(duration).count();
}

}  // namespace gleaner
