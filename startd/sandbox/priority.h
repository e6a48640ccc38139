// startd/sandbox/priority.h: giving way to the owner. It uses libc alone, as gleaner-init shares it.
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace gleaner::startd {

// Gives a thread, or with 0 the caller, only the processor and disk time that nothing else wants. The threads and
// processes that it starts inherit that. False if the processor's part fails.
inline bool lower_thread_priority(pid_t thread) {
  constexpr int kOfOneThread = 1;
  constexpr int kIdleIoClass = 3 << 13;
  const sched_param none{};
  ::syscall(SYS_ioprio_set, kOfOneThread, thread, kIdleIoClass);
  ::setpriority(PRIO_PROCESS, thread, 19);
  return ::sched_setscheduler(thread, SCHED_IDLE, &none) == 0;
}

// Takes away a process's right to leave the idle class, which its children then lack too.
inline bool pin_priority(pid_t process) {
  const rlimit none{0, 0};
  return ::prlimit(process, RLIMIT_NICE, &none, nullptr) == 0 && ::prlimit(process, RLIMIT_RTPRIO, &none, nullptr) == 0;
}

}  // namespace gleaner::startd
