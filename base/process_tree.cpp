#include "base/process_tree.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"

namespace gleaner {

std::optional<Process> look_up_process(pid_t pid) {
  const auto stat = read_file(fmt::format("/proc/{}/stat", pid));
  if (!stat) return std::nullopt;
  // The program's name comes second, in brackets, and may hold anything. The state follows it.
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 1), " ");
  constexpr std::size_t kParent = 1, kOwnTimes = 11, kReapedTimes = 13, kStartTime = 19;
  if (fields.size() <= kStartTime) return std::nullopt;
  const auto number = [&fields](std::size_t field) { return parse_int(fields[field]).value_or(0); };
  return Process{pid, static_cast<pid_t>(number(kParent)), number(kStartTime),
                 number(kOwnTimes) + number(kOwnTimes + 1), number(kReapedTimes) + number(kReapedTimes + 1)};
}

std::vector<Process> process_tree(pid_t root) {
  std::vector<Process> found;
  if (const auto process = look_up_process(root)) found.push_back(*process);
  for (std::size_t next = 0, threads_seen = 0; next < found.size() && threads_seen < kMaxThreadsInTree; ++next) {
    const std::string tasks = fmt::format("/proc/{}/task", found[next].pid);
    const auto threads = list_dir(tasks);
    if (!threads) continue;
    threads_seen += threads->size();
    for (const std::string& thread : *threads) {
      const auto children = read_file(fmt::format("{}/{}/children", tasks, thread));
      for (const std::string& child : split(children ? *children : "")) {
        const auto process = look_up_process(static_cast<pid_t>(parse_int(child).value_or(0)));
        if (process) found.push_back(*process);
      }
    }
  }
  return found;
}

}  // namespace gleaner
