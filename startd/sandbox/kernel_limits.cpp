#include "startd/sandbox/kernel_limits.h"

#include <algorithm>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

// For the kernel's own memory for the job, which it counts too.
constexpr std::uint64_t kLeastMarginKib = 32 << 10;
constexpr std::uint64_t kLargestPidsMax = 4 << 20;

}  // namespace

KernelLimits::KernelLimits(std::string cgroup, Controllers controllers, const Limits& limits)
    : cgroup_(std::move(cgroup)),
      controllers_(controllers),
      memory_bound_kib_(limits.memory_kib == 0 ? 0 : limits.memory_kib + limits.memory_kib / 4 + kLeastMarginKib),
      before_(events()) {
  bind(memory_bound_kib_, limits.thread_bound());
}

// The next job may be a restore that needs more than this one had.
KernelLimits::~KernelLimits() { bind(0, 0); }

void KernelLimits::bind(std::uint64_t memory_kib, std::uint64_t threads) const {
  const auto set = [this](const char* file, std::uint64_t value) {
    const std::string path = join_path(cgroup_, file);
    if (!path_exists(path)) return;  // A kernel may keep no account of swap.
    const Status written = write_file(path, value == 0 ? "max" : std::to_string(value));
    if (!written) log::warning("{}", one_line(written.error()));
  };
  if (controllers_.memory) {
    set("memory.oom.group", 1);  // What is left of a job that lost a process would give wrong results.
    set("memory.max", memory_kib << 10);
    set("memory.swap.max", memory_kib << 10);  // Not none: a frozen job's memory should make way for the owner's.
  }
  if (controllers_.pids) set("pids.max", std::min(threads, kLargestPidsMax));
}

KernelLimits::Events KernelLimits::events() const {
  Events events;
  if (!controllers_.memory) return events;
  const auto text = read_file(join_path(cgroup_, "memory.events"));
  const std::vector<std::string> words = split(text ? *text : "");
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    if (words[i] == "oom") events.bound_reached = parse_int(words[i + 1]).value_or(0);
    if (words[i] == "oom_kill") events.kills = parse_int(words[i + 1]).value_or(0);
  }
  return events;
}

KernelLimits::Kill KernelLimits::kill() const {
  const Events now = events();
  if (now.kills <= before_.kills) return Kill::none;
  return now.bound_reached > before_.bound_reached ? Kill::over_limit : Kill::machine_ran_out;
}

}  // namespace gleaner::startd
