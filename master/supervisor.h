// master/supervisor.h: the master: keeps the daemons in DAEMON_LIST running, and leaves nothing of them behind.
//
// SIGHUP reconfigures. SIGTERM and SIGINT stop the daemons in order; a second one, or SIGQUIT, kills them.
#pragma once

#include <functional>
#include <string>

#include "base/fd.h"
#include "config/config.h"

namespace gleaner::master {

struct Startup {
  Fd tcp_listener;  // If there is none and one is needed, the configuration says where to listen.
  bool log_to_file = false;
  // Called once every daemon serves. With this set, a daemon that fails before then ends the master.
  std::function<void()> ready;
  bool is_service = false;  // systemd is kept informed, if it asks to be.
};

// Until supervise() is ready to act on them. It returns with them held back again.
void hold_back_signals();

// Returns once all have stopped, or with the reason why they could not start.
Status supervise(Startup startup);

// The cgroup, beneath the caller's own, that holds the jobs of the master with this RUN folder.
// It follows from the folder, so that what a killed master left can be found.
Status remove_job_cgroups(const std::string& run_dir);

inline const config::Scope kMasterScope{"MASTER"};

}  // namespace gleaner::master
