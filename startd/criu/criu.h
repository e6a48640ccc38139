// startd/criu/criu.h: the one place that runs CRIU and knows its options and its log. Needs root.
// It handles a tree of processes that has its own user, PID, mount and IPC namespaces and a root of its own.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/cgroup.h"
#include "base/process.h"

namespace gleaner::startd {

// A mount whose content is not in the images.
struct ExternalMount {
  std::string target;  // As the job sees it.
  std::string source;  // Here.
};

// What a dump and a restore both need.
struct CriuJob {
  std::string images;  // A folder inside one that is root's alone.
  std::string logs;    // Another, for CRIU's own files. The job's root and mounts lie beside it.
  std::vector<ExternalMount> mounts;
  uid_t inner_id = 0;  // The job's uid and gid, as it sees them.
  const Cgroup* cgroup = nullptr;
  int cancel = -1;  // CRIU is stopped, and the call fails with ECANCELED, once this descriptor is readable.
};

struct Restore {
  std::string root;
  uid_t host_root = 0, host_job = 0;  // For users and groups alike. They replace the ids in the images.
  ino_t old_pipe = 0;                 // A pipe that led out of the tree,
  int new_pipe = -1;                  // and the descriptor that takes its place.
};

class Criu {
 public:
  // The first of `candidates` that passes `criu check`. A pass is noted in the file `passes`, and holds until a reboot.
  static Result<Criu> find(const std::vector<std::string>& candidates, const std::string& passes);

  // The job's cgroup must be frozen, and is left so. A failure says what about the job can't be dumped, or restored.
  // The job's files suit the images only during `save_files`: CRIU gives names to some that have lost theirs.
  Status dump(const CriuJob& job, pid_t init, const std::function<Status()>& save_files) const;
  // The restored init is a child of the calling thread, which must have no other.
  Result<Child> restore(const CriuJob& job, const Restore& restore) const;

 private:
  explicit Criu(std::string program) : program_(std::move(program)) {}
  Command command(const char* action, const CriuJob& job) const;

  std::string program_;
};

// Why CRIU failed, in a user's terms where its log shows a known cause.
Diagnostic explain_criu_log(std::string_view log);

}  // namespace gleaner::startd
