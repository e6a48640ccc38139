// startd/sandbox/spawn_init.h: starts gleaner-init in new namespaces and a cgroup, without copying this process.
#pragma once

#include <cstdint>

#include "base/process.h"

namespace gleaner::startd {

struct InitCommand {
  int program = -1;  // Descriptors, not owned.
  int plan = -1;
  int reports = -1;
  int cgroup = -1;               // -1: stay in this process's.
  std::uint64_t namespaces = 0;  // CLONE_NEW flags.
  int listener = -1;
};

// Init ends when the calling thread does.
Result<Child> spawn_init(const InitCommand& command);

}  // namespace gleaner::startd
