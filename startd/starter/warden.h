// startd/starter/warden.h: holds a job to its limits, from the start of its processes to their end.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "classad/classad.h"
#include "startd/sandbox/kernel_limits.h"
#include "startd/starter/gauge.h"

namespace gleaner::startd {

class Warden {
 public:
  // Called from the patrol's thread too, and not after the destructor has returned.
  struct Calls {
    std::function<void(Setback)> over_memory;
    std::function<void(Setback)> stop;
    std::function<void()> disk_is_due;  // Measuring it is too slow for the patrol. Answer with check_disk().
  };

  Warden(const classad::ClassAd& job, const Limits& limits, const Gauge::Subject& subject,
         KernelLimits::Controllers controllers, Patrol& patrol, Calls calls);

  Gauge& gauge() { return gauge_; }
  // `cost` is how long the measuring took.
  void check_disk(std::uint64_t used_kib, Duration cost);
  // Once the job has ended: why the kernel killed it, if it did.
  std::optional<Setback> kernels_verdict() const;

 private:
  void visit(Time now, Activity of_all_jobs);

  const classad::ClassAd& job_;
  const Limits limits_;
  const Calls calls_;
  Gauge gauge_;
  KernelLimits kernel_;
  bool has_run_since_disk_ = false;
  std::atomic<Time> next_disk_;
  Patrol::Ticket ticket_;
};

}  // namespace gleaner::startd
