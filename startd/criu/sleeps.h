// startd/criu/sleeps.h: keeps a dump from waking a job's sleeping threads.
// The kernel goes on with a timed wait from a record that CRIU can't save and that its dump clears, so the call would
// fail with EINTR, and sleep(3600) would be over. Such a call is started again instead, where that means the same.
#pragma once

#include "base/cgroup.h"

namespace gleaner::startd {

// The job must be frozen. It does nothing on other processors than x86-64.
void restart_sleeps(const Cgroup& job);

}  // namespace gleaner::startd
