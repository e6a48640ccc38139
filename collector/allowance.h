// collector/allowance.h: how often strangers may call. Each address has a burst and a steady rate, and so have all
// together. No clock here.
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "base/clock.h"

namespace gleaner::collector {

class Allowance {
 public:
  struct Rate {
    int burst;
    Duration interval;
  };
  static constexpr Rate kEach{30, 100ms};
  static constexpr Rate kAll{300, 10ms};

  // A call that is refused costs nothing, so one address can't use up what the others have.
  bool take(const std::string& address, Time now) {
    std::erase_if(paid_until_, [now](const auto& each) { return each.second <= now; });
    const auto found = paid_until_.find(address);
    const Time each = (found == paid_until_.end() ? now : found->second) + kEach.interval;
    const Time all = std::max(all_paid_until_, now) + kAll.interval;
    if (each > now + kEach.burst * kEach.interval || all > now + kAll.burst * kAll.interval) return false;
    paid_until_[address] = each;
    all_paid_until_ = all;
    return true;
  }

 private:
  std::map<std::string, Time> paid_until_;
  Time all_paid_until_;
};

}  // namespace gleaner::collector
