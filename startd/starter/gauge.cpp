#include "startd/starter/gauge.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/thread_time.h"

namespace gleaner::startd {
namespace {

constexpr Duration kBetweenLooksAtASleeper = 250ms;
constexpr Duration kLongestBetweenReadings = 1s;

std::uint64_t shared_memory_files_kib(pid_t init) {
  struct statvfs tmpfs{};
  if (::statvfs(fmt::format("/proc/{}/root/dev/shm", init).c_str(), &tmpfs) != 0) return 0;
  return (tmpfs.f_blocks - tmpfs.f_bfree) * tmpfs.f_frsize / 1024;
}

}  // namespace

Time next_chore(Duration cost) { return BootClock::now() + std::max<Duration>(1s, 100 * cost); }

std::optional<Gauge::Peaks> Gauge::visit(Time now, Activity of_all_jobs) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || now < next_reading_) return std::nullopt;
  if (!(owes_exact_ && now >= next_exact_)) {
    if (of_all_jobs && std::exchange(of_all_jobs_, of_all_jobs) == of_all_jobs) return std::nullopt;
    const Activity activity = activity_of(subject_.cgroup);
    if (!activity || std::exchange(of_this_job_, activity) == activity) {
      next_reading_ = now + kBetweenLooksAtASleeper;
      if (activity) return std::nullopt;
    }
  }
  const Duration began = thread_time();
  read(now);
  next_reading_ =
      std::max(next_reading_, BootClock::now() + std::min(20 * (thread_time() - began), kLongestBetweenReadings));
  return peaks_;
}

Gauge::Peaks Gauge::read_now(Activity of_this_job) {
  const std::lock_guard lock(mutex_);
  if (of_this_job && of_this_job == of_this_job_ && !owes_exact_) return peaks_;
  read(BootClock::now());
  of_all_jobs_ = of_this_job_ = std::nullopt;  // So that the patrol learns of it too.
  return peaks_;
}

Gauge::Peaks Gauge::peaks() const {
  const std::lock_guard lock(mutex_);
  return peaks_;
}

void Gauge::read(Time now) {
  const Census census = take_census(subject_.processes.list());
  peaks_.threads = std::max(peaks_.threads, census.threads);
  peaks_.mapped_files_kib = std::max(peaks_.mapped_files_kib, census.mapped_files_kib);
  read_memory(census, now);
  demote(census, now);
}

void Gauge::read_memory(const Census& census, Time now) {
  const std::uint64_t files = subject_.owns_shared_memory ? shared_memory_files_kib(subject_.processes.init_pid()) : 0;
  // The shared pages that are mapped are mostly those same files.
  const auto total = [files](const Memory& memory) { return memory.private_kib + std::max(memory.shared_kib, files); };
  const auto is_over = [this](std::uint64_t kib) { return limit_kib_ != 0 && kib > limit_kib_; };
  const std::uint64_t most = total(census.memory);
  owes_exact_ = false;
  if (most <= peaks_.memory_kib) return;
  if (census.processes.size() <= 1) {
    peaks_.memory_kib = most;
    return;
  }
  if (census.processes.size() != process_count_) counted_twice_kib_ = 0;
  owes_exact_ = now < (is_over(most - std::min(most, counted_twice_kib_)) ? next_urgent_exact_ : next_exact_);
  if (owes_exact_) return;

  const Duration began = thread_time();
  std::uint64_t exact = total(measure_exactly(census));
  // When a process ends in the middle of that, its share of a page is counted again for those that remain.
  if (is_over(exact)) exact = std::min(exact, total(measure_exactly(census)));
  const Duration cost = thread_time() - began;
  next_exact_ = next_chore(cost);
  next_urgent_exact_ = BootClock::now() + 4 * cost;  // A job that always seems over must not take up the patrol.
  process_count_ = census.processes.size();
  counted_twice_kib_ = most - std::min(most, exact);
  peaks_.memory_kib = std::max(peaks_.memory_kib, exact);
}

void Gauge::demote(const Census& census, Time now) {
  if (subject_.idle_priority) std::ranges::for_each(census.session_members, lower_session_priority);
  if (now < next_demotion_) return;
  const Duration began = thread_time();
  subject_.processes.demote(subject_.idle_priority);
  next_demotion_ = next_chore(thread_time() - began);
}

}  // namespace gleaner::startd
