// master/restart_policy.h: when to start a daemon again. No I/O or clock here.
// A first crash is mended at once. Crashes that follow one another wait longer and longer.
#pragma once

#include <algorithm>
#include <optional>

#include "base/clock.h"
#include "base/process.h"
#include "wire/daemon.h"

namespace gleaner::master {

class RestartPolicy {
 public:
  static constexpr Duration kHealthyRun = 60s;  // A run this long wipes out the crashes before it.
  static constexpr Duration kFirstDelay = 1s;
  static constexpr Duration kLongestDelay = 60s;

  // The wait before the next start, or nothing if starting again would not help.
  std::optional<Duration> after(const Exit& exit, Duration ran_for) {
    if (exit == Exit{false, wire::kExitMisconfigured}) return std::nullopt;
    if (ran_for >= kHealthyRun) next_delay_ = 0s;
    return std::exchange(next_delay_, std::clamp(2 * next_delay_, kFirstDelay, kLongestDelay));
  }

 private:
  Duration next_delay_ = 0s;
};

}  // namespace gleaner::master
