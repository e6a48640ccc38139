// base/thread_time.h: the processor time that this thread has used. Unlike the clock's, a busy machine leaves it alone.
#pragma once

#include <ctime>

#include "base/clock.h"

namespace gleaner {

inline Duration thread_time() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
}

}  // namespace gleaner
