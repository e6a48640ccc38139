// startd/criu/waits.h: keeps a dump from changing when a job's threads stop waiting. It does so only on x86-64.
// The kernel goes on with a timed wait from a record that CRIU can't save and that its dump clears, so the call would
// fail with EINTR, and sleep(3600) would be over. Such a call is started again instead, where that means the same.
// CRIU steps any other waiting thread back to before its call. A signal that had come by the time it ran would then be
// handled without ending the call, and `alarm(1); pause();` would never return. So it is put back inside the call.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "base/cgroup.h"

namespace gleaner::startd {

struct Wait {
  std::int64_t call = 0;
  std::int64_t result = 0;  // So far. It tells the kernel what a signal does to the call.
  std::int64_t return_address = 0;
};

using Waits = std::map<pid_t, Wait>;  // By thread, as the job numbers them.

// The job must be frozen for these three.
void restart_sleeps(const Cgroup& job);
// Restarts sleeps too. It would not return while a thread is between vfork and exec.
Waits prepare_waits(const Cgroup& job);
void reenter_waits(const Cgroup& job, const Waits& waits);

Status write_waits(const std::string& images, const Waits& waits);
// None, from a checkpoint that has no such file.
Result<Waits> read_waits(const std::string& images);

}  // namespace gleaner::startd
