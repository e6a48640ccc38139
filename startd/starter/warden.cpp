#include "startd/starter/warden.h"

#include <algorithm>

#include "startd/starter/limits.h"

namespace gleaner::startd {

Warden::Warden(const classad::ClassAd& job, const Limits& limits, const Gauge::Subject& subject,
               KernelLimits::Controllers controllers, Patrol& patrol, Calls calls)
    : job_(job),
      limits_(limits),
      calls_(std::move(calls)),
      gauge_(subject, limits.memory_kib),
      kernel_(subject.cgroup != nullptr ? subject.cgroup->path() : "", controllers, limits),
      next_disk_(next_chore({})),
      ticket_(patrol, [this](Time now, Activity of_all_jobs) { visit(now, of_all_jobs); }) {}

void Warden::visit(Time now, Activity of_all_jobs) {
  if (const auto peaks = gauge_.visit(now, of_all_jobs)) {
    has_run_since_disk_ = true;
    if (limits_.threads != 0 && peaks->threads > limits_.threads) {
      calls_.stop(over_threads(limits_, peaks->threads));
    } else if (limits_.memory_kib != 0 && peaks->memory_kib > limits_.memory_kib) {
      calls_.over_memory(over_memory(job_, limits_, peaks->memory_kib));
    }
  }
  if (limits_.disk_kib == 0 || now < next_disk_.load() || !std::exchange(has_run_since_disk_, false)) return;
  next_disk_ = Time::max();
  calls_.disk_is_due();
}

void Warden::check_disk(std::uint64_t used_kib, Duration cost) {
  // At idle priority a busy owner can make the measuring seem far dearer than it is.
  constexpr Duration kLongestBetweenDiskChecks = 30s;
  next_disk_ = std::min(next_chore(cost), BootClock::now() + kLongestBetweenDiskChecks);
  if (limits_.disk_kib != 0 && used_kib > limits_.disk_kib) calls_.stop(over_disk(job_, limits_, used_kib));
}

std::optional<Setback> Warden::kernels_verdict() const {
  const KernelLimits::Kill kill = kernel_.kill();
  if (kill == KernelLimits::Kill::none) return std::nullopt;
  if (kill == KernelLimits::Kill::over_limit) return over_memory(job_, limits_, kernel_.memory_bound_kib());
  return Setback{{.cause = "the workstation ran out of memory, and the kernel killed the job"}};
}

}  // namespace gleaner::startd
