// startd/sandbox/kernel_limits.h: a job's limits, and what a cgroup's controllers enforce of them.
// The kernel's bounds lie a little beyond the limits. So a job that creeps over is seen by sampling, and can still be
// checkpointed; one that races over is stopped by the kernel.
#pragma once

#include <cstdint>
#include <string>

namespace gleaner::startd {

// 0 is no limit.
struct Limits {
  std::uint64_t memory_kib = 0, disk_kib = 0, threads = 0;

  // Past this, fork fails.
  std::uint64_t thread_bound() const { return 2 * threads; }
};

// Binds a cgroup for as long as it lives. Without a controller, that part does nothing.
class KernelLimits {
 public:
  struct Controllers {
    bool memory = false, pids = false;
  };
  KernelLimits(std::string cgroup, Controllers controllers, const Limits& limits);
  KernelLimits(const KernelLimits&) = delete;
  ~KernelLimits();

  enum class Kill : std::uint8_t { none, over_limit, machine_ran_out };
  // Whether the kernel has killed the job for memory.
  Kill kill() const;
  std::uint64_t memory_bound_kib() const { return memory_bound_kib_; }

 private:
  struct Events {
    std::int64_t bound_reached = 0, kills = 0;
  };
  void bind(std::uint64_t memory_kib, std::uint64_t threads) const;
  Events events() const;

  std::string cgroup_;
  Controllers controllers_;
  std::uint64_t memory_bound_kib_;
  Events before_;  // The cgroup serves one job after another.
};

}  // namespace gleaner::startd
