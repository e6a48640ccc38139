// startd/starter/prerequisites.h: what jobs need of this machine. The startd asks as it starts, and so does the doctor.
#pragma once

#include <string>

#include "config/config.h"
#include "startd/criu/criu.h"
#include "startd/sandbox/sandbox.h"

namespace gleaner::startd {

Result<SandboxSettings> read_sandbox_settings(const config::Config& config);

// These three are for standard jobs, and need root.
Status check_fuse();
Status check_passage(const std::string& execute_dir);
Result<Criu> find_criu(const config::Config& config);

}  // namespace gleaner::startd
