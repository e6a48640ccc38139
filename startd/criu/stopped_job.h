// startd/criu/stopped_job.h: what is done through /proc to a job's processes, while they are frozen or CRIU holds them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/cgroup.h"

namespace gleaner::startd {

// The entries of each process's `folder` in /proc, as whole paths.
std::vector<std::string> entries_in_proc(const Cgroup& job, std::string_view folder);

struct JobThread {
  std::string path;           // In /proc.
  pid_t id = 0, process = 0;  // As the job numbers them.
  std::uint64_t pending_signals = 0;
};

std::vector<JobThread> threads_of(const Cgroup& job);
// Freezes the job, but not the CRIU that is restoring it, which moves to this process's cgroup.
Status freeze_all_but_criu(const Cgroup& job);
bool has_inotify_watch(const Cgroup& job);
// Whether `process` sees a folder there.
bool is_folder_for(pid_t process, const std::string& path);
// Gives the pipes that `from` owns to `to`, but for the one open here as `except`.
Status give_pipes(const Cgroup& job, uid_t from, uid_t to, int except);

}  // namespace gleaner::startd
