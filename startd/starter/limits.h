// startd/starter/limits.h: how much a job may use, and what it is told when it goes over. No I/O.
#pragma once

#include <optional>

#include "config/config.h"
#include "startd/sandbox/kernel_limits.h"
#include "startd/sandbox/plan.h"

namespace gleaner::startd {

// Expressions of the slot, with the job as their target.
struct LimitRules {
  classad::Expr memory, memory_allowance, disk, disk_allowance, threads;

  static Result<LimitRules> from(const config::Config& config);
  Limits for_job(const classad::ClassAd& job, const classad::ClassAd& slot) const;
};

Setback over_memory(const classad::ClassAd& job, const Limits& limits, std::uint64_t used_kib);
Setback over_disk(const classad::ClassAd& job, const Limits& limits, std::uint64_t used_kib);
// For a job that ended on a full disk. Nothing if others are to blame for that.
std::optional<Setback> filled_disk(const classad::ClassAd& slot, std::uint64_t used_kib);
Setback over_threads(const Limits& limits, std::uint64_t threads);

}  // namespace gleaner::startd
