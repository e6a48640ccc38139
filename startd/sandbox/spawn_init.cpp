#include "startd/sandbox/spawn_init.h"

#include <linux/capability.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>

#include "startd/sandbox/init_protocol.h"

namespace gleaner::startd {
namespace {

using Stack = std::array<std::max_align_t, 1024>;

// Runs in the child, on the parent's memory. So it makes plain system calls, which no sanitizer intercepts.
__attribute__((no_sanitize("address", "undefined"))) int become_init(void* argument) {
  const auto* command = static_cast<const InitCommand*>(argument);
  if ((command->namespaces & CLONE_NEWUSER) != 0) {  // Keep the rights to mount and change user, which exec would take.
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    constexpr std::uint32_t kKept = 1U << CAP_SYS_ADMIN | 1U << CAP_SETUID | 1U << CAP_SETGID | 1U << CAP_KILL;
    __user_cap_data_struct sets[2] = {{kKept, kKept, kKept}, {0, 0, 0}};
    ::syscall(SYS_capset, &header, sets);
    for (long capability = 0; kKept >> capability != 0; ++capability) {
      if ((kKept >> capability & 1) != 0)
        ::syscall(SYS_prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0L, 0L);
    }
  }
  // Out of the way first: one may sit on another's place.
  const long program = ::syscall(SYS_fcntl, command->program, F_DUPFD_CLOEXEC, kListenerFd + 1);
  const long plan = ::syscall(SYS_fcntl, command->plan, F_DUPFD_CLOEXEC, kListenerFd + 1);
  const long reports = ::syscall(SYS_fcntl, command->reports, F_DUPFD_CLOEXEC, kListenerFd + 1);
  ::syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_CLOEXEC);
  if (command->listener >= 0) {
    ::syscall(SYS_dup3, command->listener, kListenerFd, 0);
    ::syscall(SYS_fcntl, kListenerFd, F_SETFD, 0);  // It may have been in that place already.
  }
  const char* argv[] = {"gleaner-init", nullptr};
  if (::syscall(SYS_dup3, reports, kReportFd, 0) >= 0 && ::syscall(SYS_dup3, plan, kPlanFd, 0) >= 0) {
    ::syscall(SYS_execveat, program, "", argv, argv + 1, AT_EMPTY_PATH);
  }
  const InitReport failure{InitReport::Kind::failed, ~0U, errno, 0, 0, 0};
  ::syscall(SYS_write, reports, &failure, sizeof failure);
  return static_cast<int>(::syscall(SYS_exit, 127));
}

// Only clone3 can start a process in a cgroup, and moving one there afterwards takes milliseconds.
// The C library has no wrapper for it. Returns the child's pid, or a negated errno.
long clone_into_cgroup(clone_args arguments, [[maybe_unused]] Stack& stack, InitCommand* command) {
#if defined(__x86_64__)
  arguments.flags |= CLONE_VM;
  arguments.stack = reinterpret_cast<std::uintptr_t>(stack.data());
  arguments.stack_size = sizeof stack;
  long result = SYS_clone3;
  asm volatile(
      "syscall\n"
      "test %%rax, %%rax\n"
      "jnz 1f\n"
      "mov %%rbx, %%rdi\n"
      "call *%%rdx\n"
      "1:"
      : "+a"(result)
      : "D"(&arguments), "S"(sizeof arguments), "d"(&become_init), "b"(command)
      : "rcx", "r11", "cc", "memory");
  return result;
#else
  const long result = ::syscall(SYS_clone3, &arguments, sizeof arguments);
  if (result == 0) become_init(command);
  return result < 0 ? -errno : result;
#endif
}

}  // namespace

Result<Child> spawn_init(const InitCommand& command) {
  InitCommand for_child = command;
  Stack stack;
  int pidfd = -1;
  const std::uint64_t flags = command.namespaces | CLONE_VFORK | CLONE_PIDFD;
  sigset_t all;
  sigset_t saved;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &saved);
  long pid = 0;
  if (command.cgroup >= 0) {
    pid = clone_into_cgroup({.flags = flags | CLONE_INTO_CGROUP,
                             .pidfd = reinterpret_cast<std::uintptr_t>(&pidfd),
                             .exit_signal = SIGCHLD,
                             .cgroup = static_cast<std::uint64_t>(command.cgroup)},
                            stack, &for_child);
  } else {
    pid = ::clone(become_init, stack.data() + stack.size(), static_cast<int>(flags | CLONE_VM | SIGCHLD), &for_child,
                  &pidfd);
    if (pid < 0) pid = -errno;
  }
  ::pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  if (pid < 0) return system_error("start a sandbox", static_cast<int>(-pid));
  return Child(static_cast<pid_t>(pid), Fd(pidfd));
}

}  // namespace gleaner::startd
