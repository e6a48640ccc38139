// wire/redial.h: what those who dial a lost peer again have in common.
#pragma once

#include <sys/eventfd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/fd.h"
#include "base/random.h"
#include "wire/patience.h"

namespace gleaner::wire {

inline constexpr Duration kConnectLimit = Patience().for_connecting();

// Pauses that double, spread at random so that a whole building does not dial at the same moment.
class Backoff {
 public:
  Duration next(Patience patience = {}) {
    longest_ = std::clamp<Duration>(2 * longest_, 4ms, patience.longest_pause());
    return longest_ / 2 + Duration(random_id() % (longest_.count() / 2));
  }
  void reset() { longest_ = {}; }

 private:
  Duration longest_{};
};

// Wakes a thread that is waiting on the network: its descriptor is readable while it is raised.
class CancelFlag {
 public:
  int fd() const { return event_.get(); }
  void raise() const { ::eventfd_write(fd(), 1); }
  void lower() const {
    eventfd_t count = 0;
    ::eventfd_read(fd(), &count);
  }

 private:
  Fd event_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

}  // namespace gleaner::wire
