#include "startd/criu/stopped_job.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

// By their links, since to look at the files themselves might wait for the submit host.
std::vector<std::string> descriptors_of_kind(const Cgroup& job, std::string_view kind) {
  std::vector<std::string> paths = entries_in_proc(job, "fd");
  std::erase_if(paths, [&](const std::string& path) {
    std::string start(kind.size(), '\0');
    return ::readlink(path.c_str(), start.data(), start.size()) < 0 || start != kind;
  });
  return paths;
}

struct ThreadSignals {
  std::uint64_t pending = 0, blocked = 0, handled = 0;
};

ThreadSignals signals_of(const std::string& thread) {
  const auto status = read_file(thread + "/status");
  if (!status) return {};
  const auto set = [&](std::string_view name) -> std::uint64_t {
    const std::size_t at = status->rfind(name);
    return at == std::string::npos ? 0 : std::strtoull(status->c_str() + at + name.size(), nullptr, 16);
  };
  return {set("\nSigPnd:") | set("\nShdPnd:"), set("\nSigBlk:"), set("\nSigCgt:")};
}

}  // namespace

std::vector<std::string> entries_in_proc(const Cgroup& job, std::string_view folder) {
  std::vector<pid_t> processes = job.processes();
  std::ranges::sort(processes);
  std::vector<std::string> paths;
  for (const pid_t process : processes) {
    const std::string dir = fmt::format("/proc/{}/{}", process, folder);
    const auto names = list_dir(dir);
    if (!names) continue;
    for (const std::string& name : *names) paths.push_back(join_path(dir, name));
  }
  return paths;
}

std::vector<std::uint64_t> pending_signals(const Cgroup& job) {
  std::vector<std::uint64_t> pending;
  for (const std::string& thread : entries_in_proc(job, "task")) pending.push_back(signals_of(thread).pending);
  return pending;
}

bool has_signal_to_handle(const Cgroup& job) {
  return std::ranges::any_of(entries_in_proc(job, "task"), [](const std::string& thread) {
    const ThreadSignals signals = signals_of(thread);
    return (signals.pending & signals.handled & ~signals.blocked) != 0;
  });
}

bool has_inotify_watch(const Cgroup& job) {
  return std::ranges::any_of(descriptors_of_kind(job, "anon_inode:inotify"), [](const std::string& path) {
    const auto details = read_file(fmt::format("{}info/{}", parent_of(path), name_of(path)));
    return details && details->find("inotify wd:") != std::string::npos;
  });
}

// It takes a process, as this one may be serving the job's files.
bool is_folder_for(pid_t process, const std::string& path) {
  const auto tested = capture({.argv = {"/usr/bin/test", "-d", fmt::format("/proc/{}/root{}", process, path)}}, 60s);
  return !tested || tested->exit.success();
}

Status give_pipes(const Cgroup& job, uid_t from, uid_t to, int except) {
  struct stat kept{};
  if (::fstat(except, &kept) != 0) return system_error("look at a pipe");
  for (const std::string& path : descriptors_of_kind(job, "pipe:")) {
    struct stat pipe{};
    if (::stat(path.c_str(), &pipe) != 0 || pipe.st_uid != from || pipe.st_ino == kept.st_ino) continue;
    if (::chown(path.c_str(), to, to) != 0) return system_error("give the job its pipes");
  }
  return {};
}

}  // namespace gleaner::startd
