// base/cgroup.h: a folder of the cgroup v2 tree. Nothing here needs a controller.
// Gleaner changes only cgroups that it made, beneath the one that it was started in or given.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"

namespace gleaner {

struct CpuTime {
  double user_seconds = 0;
  double system_seconds = 0;
};

// Safe from any thread. Destroying one leaves the cgroup as it is.
class Cgroup {
 public:
  // The cgroup that this process is in.
  static Result<Cgroup> own();
  // Fails unless `path` is a cgroup v2 folder.
  static Result<Cgroup> open(const std::string& path);

  const std::string& path() const { return path_; }
  int fd() const { return dir_.get(); }  // As CLONE_INTO_CGROUP takes it.

  // Opens a child, making it if it is not there.
  Result<Cgroup> make_child(std::string_view name) const;
  std::vector<std::string> children() const;

  Status add(pid_t process) const;
  std::vector<pid_t> processes() const;  // In this cgroup itself.
  Result<CpuTime> cpu_time() const;      // Since it was made.

  // These act on the cgroups beneath it too. A freeze does not wait: a process stops as it next leaves the kernel.
  Status freeze() const;
  Status thaw() const;
  Status kill() const;
  [[nodiscard]] bool wait_until_frozen(Duration limit) const;
  [[nodiscard]] bool wait_until_empty(Duration limit) const;

  // Kills all that is in it and beneath it, and removes those folders. One that is already gone is a success.
  Status remove() const;

 private:
  Cgroup(std::string path, Fd dir) : path_(std::move(path)), dir_(std::move(dir)) {}
  Status set(const char* file, std::string_view value) const;
  Result<std::string> get(const char* file) const;
  bool wait_for_event(std::string_view line, Duration limit) const;

  std::string path_;
  Fd dir_;
};

}  // namespace gleaner
