// startd/rsh/names.h: what the nodes of a parallel job call one another, and where a node finds them.
#pragma once

#include <string>
#include <vector>

#include "wire/run.pb.h"

namespace gleaner::rsh {

// In the folder of a node's copy of gleaner-rsh: a Crew that only the job can read.
inline constexpr const char* kCrewFile = "crew";
// In the same folder: where the only node of a job listens, in place of a port.
inline constexpr const char* kSocketFile = "socket";

// The first node on a workstation has its name, less any domain. Another's is that and its own number, as in ws1-node3.
std::vector<std::string> node_names(const pb::Crew& crew);

}  // namespace gleaner::rsh
