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

// The last on that line of a status file, which for an id is the one in the innermost namespace.
std::uint64_t status_number(const std::string& status, std::string_view name, int base) {
  const std::size_t line = status.rfind(fmt::format("\n{}:", name));
  if (line == std::string::npos) return 0;
  return std::strtoull(status.c_str() + status.rfind('\t', status.find('\n', line + 1)) + 1, nullptr, base);
}

bool shares_our_pids(pid_t process) {
  struct stat ours{}, its{};
  return ::stat("/proc/self/ns/pid", &ours) == 0 &&
         ::stat(fmt::format("/proc/{}/ns/pid", process).c_str(), &its) == 0 && ours.st_ino == its.st_ino;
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

std::vector<JobThread> threads_of(const Cgroup& job) {
  std::vector<JobThread> threads;
  for (const std::string& path : entries_in_proc(job, "task")) {
    const auto status = read_file(path + "/status");
    if (!status) continue;
    threads.push_back({path, static_cast<pid_t>(status_number(*status, "NSpid", 10)),
                       static_cast<pid_t>(status_number(*status, "NStgid", 10)),
                       status_number(*status, "SigPnd", 16) | status_number(*status, "ShdPnd", 16)});
  }
  return threads;
}

Status freeze_all_but_criu(const Cgroup& job) {
  TRY_ASSIGN(const Cgroup own, Cgroup::own());
  for (const pid_t process : job.processes()) {
    if (shares_our_pids(process)) TRY(own.add(process));
  }
  return job.freeze();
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
