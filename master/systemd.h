// master/systemd.h: the daemons' side of the units in packaging/. Outside a unit, nothing is told to anyone.
#pragma once

#include <string>

#include "base/clock.h"
#include "base/result.h"
#include "wire/master.pb.h"

namespace gleaner::master {

// The sockets are open, so callers wait rather than fail. A manager that is away must not hold up this host's boot.
void tell_systemd_ready();
// For `systemctl status`.
void tell_systemd_state(const pb::FromMaster& state);
// The next step of stopping may take this long.
void tell_systemd_stopping(Duration patience);

// gleaner-jobs.service: keeps this process's cgroup for jobs, and names it in an environment file for the master.
// Returns only if that fails.
Diagnostic keep_job_cgroup(const std::string& environment_file);

}  // namespace gleaner::master
