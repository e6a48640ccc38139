// startd/sandbox/priority.h: giving way to the owner. It calls no library, as gleaner-init shares it.
#pragma once

#include <sched.h>
#include <sys/resource.h>

#include "startd/sandbox/system_call.h"

namespace gleaner::startd {

// Gives a thread, or with 0 the caller, only the processor and disk time that nothing else wants. The threads and
// processes that it starts inherit that. False if the processor's part fails.
inline bool lower_thread_priority(pid_t thread) {
  constexpr int kOfOneThread = 1;
  constexpr int kIdleIoClass = 3 << 13;
  const sched_param none{};
  system_call(SYS_ioprio_set, kOfOneThread, thread, kIdleIoClass);
  system_call(SYS_setpriority, PRIO_PROCESS, thread, 19);
  return system_call(SYS_sched_setscheduler, thread, SCHED_IDLE, &none) == 0;
}

// Takes away a process's right to leave the idle class, which its children then lack too.
inline bool pin_priority(pid_t process) {
  const rlimit64 none{0, 0};
  return system_call(SYS_prlimit64, process, RLIMIT_NICE, &none, nullptr) == 0 &&
         system_call(SYS_prlimit64, process, RLIMIT_RTPRIO, &none, nullptr) == 0;
}

}  // namespace gleaner::startd
