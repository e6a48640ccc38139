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
// A set for each thread.
std::vector<std::uint64_t> pending_signals(const Cgroup& job);
// Whether some thread would run a signal handler if it were thawed.
bool has_signal_to_handle(const Cgroup& job);
bool has_inotify_watch(const Cgroup& job);
// Whether `process` sees a folder there.
bool is_folder_for(pid_t process, const std::string& path);
// Gives the pipes that `from` owns to `to`, but for the one open here as `except`.
Status give_pipes(const Cgroup& job, uid_t from, uid_t to, int except);

}  // namespace gleaner::startd
