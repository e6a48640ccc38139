// startd/presence/load.h: the owner's demand for processors and memory, apart from Gleaner's own.
#pragma once

#include <sys/types.h>

#include <optional>

#include "startd/presence/conditions.h"
#include "startd/presence/settings.h"

namespace gleaner::startd {

struct LoadReading {
  Time when;
  // Running totals, in seconds of processor time.
  double machine = 0;
  double family = 0;   // Gleaner's processes and all that descends from them, less any that nobody waited for.
  double daemons = 0;  // The master's children themselves.
  double jobs = 0;     // In the jobs' cgroup, if there is one.

  double memory_pressure = 0;  // The percentage of the last ten seconds in which something waited for memory.
  std::int64_t total_memory = 0;
  std::optional<std::int64_t> available_memory;  // MiB.
};

// May block.
Result<LoadReading> read_load(const PresenceSettings& settings, pid_t master);

inline constexpr Duration kLoadMemory = 1min;
inline constexpr double kBusyLoad = 0.5;
// Evicting a job relieves the shortage, which must not invite the next job straight in.
inline constexpr Duration kShortageLasts = 5min;

// No I/O or clock here.
class LoadMeter {
 public:
  void add(const LoadReading& reading);
  void describe(Conditions& conditions, Time now) const;

 private:
  std::optional<LoadReading> last_;
  Duration measured_{};
  double owner_ = 0, gleaner_ = 0;
  std::optional<Time> busy_since_;
  Time short_until_;
};

}  // namespace gleaner::startd
