// base/cgroup_controllers.h: gets the processor, disk, memory and process controllers down to jobs' cgroups.
// A cgroup has those that its parent hands down, and only one that holds no process may hand any down.
// These take folders' paths, and do nothing where there is no controller to be had.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace gleaner {

// Where the daemons stay while the cgroup that they were started in hands controllers down.
inline constexpr std::string_view kDaemonsCgroup = "gleaner-daemons";

bool has_controller(const std::string& cgroup, std::string_view controller);
// Does nothing if it holds a process.
Status hand_down_controllers(const std::string& cgroup);

// If this process is alone in `own`, as a service is, moves it to kDaemonsCgroup and hands the controllers down.
Status borrow_controllers(const std::string& own);
// Undoes that, once the jobs' cgroups and the other daemons are gone.
Status return_controllers(const std::string& own);

// Has the cgroup give way to its siblings, as far as its controllers allow.
void make_cgroup_idle(const std::string& cgroup);
// The processors are shared from the top of the tree down. This is the highest folder that takes an ordinary share of
// them for `cgroup`, however low the priorities beneath it are. Empty if there is none.
std::string greedy_ancestor(const std::string& cgroup);

}  // namespace gleaner
