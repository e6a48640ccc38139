// master/family.h: finding and ending processes by descent, never by name. A reused pid is never hit.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/fd.h"
#include "base/process_tree.h"

namespace gleaner::master {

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
