// master/backup.h: `gleaner backup` and `gleaner restore`.
// A backup is a folder: `format`, `condor_config`, and copies of the folders `credentials`, `authority` and `spool`.
#pragma once

#include <string>

#include "base/result.h"

namespace gleaner::master {

// The daemons may be running. `folder` appears only once all of it is on disk.
Status back_up(const std::string& folder);
// Onto a host that has no state. It replaces nothing.
Status restore(const std::string& folder);

}  // namespace gleaner::master
