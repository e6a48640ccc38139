// master/family.h: finding and ending processes by descent, never by name. A reused pid is never hit.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "base/fd.h"

namespace gleaner::master {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  std::int64_t started = 0;  // In clock ticks. With the pid, it names one process for good.

  bool operator==(const Process& other) const { return pid == other.pid && started == other.started; }
};

// Parents come before their children. What descends from one of `spared` is left out with it.
std::vector<Process> descendants_of(pid_t ancestor, const std::vector<Process>& spared = {});

// A pidfd, or none if the process has gone.
Fd hold(pid_t pid);
Fd hold(const Process& process);

// Kills these, and waits a while for them to die.
void kill_all(const std::vector<Process>& processes);

// Stops a child of ours and all that descends from it, so that none can fork or see another die. Returns the latter.
std::vector<Process> halt_family(pid_t child);

// From now on, orphans among our descendants become our children.
void adopt_orphans();
// Kills and reaps all our descendants. Fails if one will not die.
Status end_descendants(const std::vector<Process>& spared = {});

}  // namespace gleaner::master
