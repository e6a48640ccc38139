// startd/presence/conditions.h: what changes by itself on a workstation, and its attributes in the machine's ad.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "classad/classad.h"

namespace gleaner::startd {

inline const classad::Name kCondorLoadAvg{"CondorLoadAvg"};

// Loads are given to this precision.
double to_hundredths(double value);

struct Conditions {
  std::int64_t keyboard_idle = 0, console_idle = 0;
  double owner_load = 0, job_load = 0;  // In cores. The latter is all of Gleaner's work.
  std::optional<std::int64_t> cpu_busy_time;
  double memory_pressure = 0;
  std::optional<std::int64_t> available_memory;  // MiB.
  bool memory_is_short = false, on_battery = false;
  std::int64_t mips = 0, kflops = 0;
  std::string sources, problem;

  // As they will be if nobody comes.
  Conditions after(std::int64_t seconds) const;
  // Whether the pool should hear of these now, if it last heard of those.
  bool is_news_after(const Conditions& published) const;
  // With the clock's attributes. What is unknown is left out.
  classad::ClassAd to_ad(UnixTime now) const;
};

}  // namespace gleaner::startd
