// base/process_tree.h: what /proc says of a process and its descendants. Reading it can block on a stuck process.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace gleaner {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  std::int64_t started = 0;       // In clock ticks. With the pid, it names one process for good.
  std::int64_t own_ticks = 0;     // Of processor time.
  std::int64_t reaped_ticks = 0;  // The same, of the descendants that it has waited for.

  bool operator==(const Process& other) const { return pid == other.pid && started == other.started; }
};

std::optional<Process> look_up_process(pid_t pid);

// `root` and its descendants, parents first, at a cost that does not grow with the machine's other processes.
// It may miss some that are being born or adopted, and stops after this many threads.
inline constexpr std::size_t kMaxThreadsInTree = 20'000;
std::vector<Process> process_tree(pid_t root);

}  // namespace gleaner
