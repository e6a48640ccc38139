#include "startd/sandbox/census.h"

#include <fmt/core.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

// The first number on the line "NAME: ...", which is not the file's first. 0 if there is none.
std::uint64_t figure_in(const std::string& text, std::string_view name) {
  const std::string label = fmt::format("\n{}:", name);
  const std::size_t place = text.find(label);
  return place == std::string::npos ? 0 : std::strtoull(text.c_str() + place + label.size(), nullptr, 10);
}

std::string thread_file(const Census::Process& process, std::string_view name) {
  auto text = read_file(fmt::format("/proc/{}/task/{}/{}", process.pid, process.living_thread, name));
  return text ? std::move(*text) : "";
}

}  // namespace

Census take_census(const std::vector<pid_t>& processes) {
  Census census;
  std::set<std::uint64_t> sessions;
  for (const pid_t pid : processes) {
    Census::Process process{.pid = pid, .living_thread = pid};
    std::string status = thread_file(process, "status");
    if (status.find("\nRssAnon:") == std::string::npos && figure_in(status, "Threads") > 1) {
      const auto threads = list_dir(fmt::format("/proc/{}/task", pid));
      for (const std::string& thread : threads ? *threads : std::vector<std::string>()) {
        if (parse_int(thread) != pid) process.living_thread = static_cast<pid_t>(parse_int(thread).value_or(pid));
      }
      status = thread_file(process, "status");
    }
    if (status.empty()) continue;
    process.parent = static_cast<pid_t>(figure_in(status, "PPid"));
    process.memory = {figure_in(status, "RssAnon") + figure_in(status, "VmSwap"), figure_in(status, "RssShmem")};
    census.processes.push_back(process);
    if (sessions.insert(figure_in(status, "NSsid")).second) census.session_members.push_back(pid);
    census.threads += figure_in(status, "Threads");
    census.memory.private_kib += process.memory.private_kib;
    census.memory.shared_kib += process.memory.shared_kib;
    census.mapped_files_kib = std::max(census.mapped_files_kib, figure_in(status, "RssFile"));
  }
  return census;
}

Memory measure_exactly(const Census& census) {
  Memory total;
  for (const Census::Process& process : census.processes) {
    // Between vfork and exec a child runs on its parent's memory, and seems to have all of it too.
    if (::syscall(SYS_kcmp, process.pid, process.parent, KCMP_VM, 0L, 0L) == 0) continue;
    const auto shares = read_file(fmt::format("/proc/{}/task/{}/smaps_rollup", process.pid, process.living_thread));
    Memory memory;
    if (shares) {
      memory = {figure_in(*shares, "Pss_Anon") + figure_in(*shares, "SwapPss"), figure_in(*shares, "Pss_Shmem")};
    } else if (shares.error().code == EACCES) {
      memory = process.memory;
    }
    total.private_kib += memory.private_kib;
    total.shared_kib += memory.shared_kib;
  }
  return total;
}

}  // namespace gleaner::startd
