// startd/criu/criu.h: the one place that runs CRIU and knows its options, its log and its images. Needs root.
// It handles a tree of processes that has its own user, PID, mount and IPC namespaces and a root of its own.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/cgroup.h"
#include "base/process.h"

namespace gleaner::startd {

// Images resume only on a machine for which this gives the same text: the processor's features and register state.
std::string checkpoint_platform();

// A mount whose content is not in the images.
struct ExternalMount {
  std::string target;  // As the job sees it.
  std::string source;  // Here.
};

// What a dump and a restore both need.
struct CriuJob {
  std::string images;  // A folder inside one that is root's alone.
  std::string logs;    // Another, for CRIU's own files.
  std::vector<ExternalMount> mounts;
  const Cgroup* cgroup = nullptr;
  int cancel = -1;  // CRIU is stopped, and the call fails with ECANCELED, once this descriptor is readable.
};

struct IdMapping {
  std::uint32_t inner, host;
};

struct Restore {
  std::string root;
  std::vector<IdMapping> ids;  // For users and groups alike. They replace the maps in the images.
  ino_t old_pipe = 0;          // A pipe that led out of the tree,
  int new_pipe = -1;           // and the descriptor that takes its place.
};

class Criu {
 public:
  // The first of `candidates` that passes `criu check`. A pass is noted in the file `passes`, and holds until a reboot.
  static Result<Criu> find(const std::vector<std::string>& candidates, const std::string& passes);

  // The job's cgroup must be frozen, and is left so. A failure says what about the job can't be dumped.
  Status dump(const CriuJob& job, pid_t init) const;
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
