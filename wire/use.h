// wire/use.h: the limits and the arithmetic of the sums in wire/usage.proto.
#pragma once

#include <cstdint>

#include "wire/usage.pb.h"

namespace gleaner::wire {

inline constexpr int kMostUsePeriods = 10'000;
inline constexpr std::int64_t kLatestUseEdge = 250'000'000'000;  // Years have four digits.

inline double total_of(const pb::Seconds& seconds) {
  return seconds.kept() + seconds.lost() + seconds.discarded() + seconds.suspended() + seconds.running();
}

inline void add_seconds(pb::Seconds& sum, const pb::Seconds& more, double times = 1) {
  sum.set_kept(sum.kept() + more.kept() * times);
  sum.set_lost(sum.lost() + more.lost() * times);
  sum.set_discarded(sum.discarded() + more.discarded() * times);
  sum.set_suspended(sum.suspended() + more.suspended() * times);
  sum.set_running(sum.running() + more.running() * times);
}

inline void add_use(pb::Use& sum, const pb::Use& more, double times = 1) {
  add_seconds(*sum.mutable_cores(), more.cores(), times);
  if (more.has_gpus()) add_seconds(*sum.mutable_gpus(), more.gpus(), times);
}

}  // namespace gleaner::wire
