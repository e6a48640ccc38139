#include "startd/criu/sleeps.h"

#if defined(__x86_64__)
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>

#include "base/files.h"
#include "base/text.h"
#include "startd/criu/stopped_job.h"

namespace gleaner::startd {
namespace {

// What a stopped call has returned so far, which the program never sees: the kernel's ERESTART_RESTARTBLOCK and
// ERESTARTNOHAND.
constexpr auto kGoOnFromRecord = static_cast<unsigned long long>(-516);
constexpr auto kRestartUnlessHandled = static_cast<unsigned long long>(-514);

bool is_timed_wait(std::int64_t call) {
  return call == SYS_nanosleep || call == SYS_clock_nanosleep || call == SYS_poll || call == SYS_futex ||
         call == SYS_restart_syscall;
}

// After an earlier freeze only the arguments tell which call it was. Those of sleep() are like no other's.
void recognise_sleep(user_regs_struct& registers) {
  const bool one_time_twice = registers.rdx == registers.r10 && registers.rdx > UINT32_MAX;
  if (registers.orig_rax == SYS_restart_syscall && registers.rdi == CLOCK_REALTIME && registers.rsi == 0 &&
      one_time_twice) {
    registers.orig_rax = SYS_clock_nanosleep;
  }
}

// A wait that begins again in full must be under a second, or checkpoints might keep it from ever ending.
bool may_restart(pid_t thread, const user_regs_struct& registers) {
  const auto may_sleep_again = [&](unsigned long long asked, unsigned long long left) {
    return asked == left || (left == 0 && ::ptrace(PTRACE_PEEKDATA, thread, asked, nullptr) == 0);
  };
  switch (registers.orig_rax) {
    case SYS_nanosleep:
      return may_sleep_again(registers.rdi, registers.rsi);
    case SYS_clock_nanosleep:
      return may_sleep_again(registers.rdx, registers.r10);
    case SYS_poll:
      return static_cast<int>(registers.rdx) < 1000;
    case SYS_futex:
      return (registers.rsi & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;  // Its time is a deadline.
    default:
      return false;
  }
}

void restart_sleep(pid_t thread) {
  if (::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return;
  ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
  // It goes round again only for a thread that is killed meanwhile, whose end its tracer must collect.
  for (int status = 0; TEMP_FAILURE_RETRY(::waitpid(thread, &status, __WALL)) == thread && WIFSTOPPED(status);) {
    user_regs_struct registers{};
    ::ptrace(PTRACE_GETREGS, thread, nullptr, &registers);
    recognise_sleep(registers);
    if (registers.rax == kGoOnFromRecord && may_restart(thread, registers)) {
      registers.rax = kRestartUnlessHandled;
      ::ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
    }
    const long arriving_signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
    if (::ptrace(PTRACE_DETACH, thread, nullptr, arriving_signal) == 0) return;
  }
}

}  // namespace

void restart_sleeps(const Cgroup& job) {
  for (const std::string& thread : entries_in_proc(job, "task")) {
    const auto call = read_file(thread + "/syscall");
    if (!call || !is_timed_wait(parse_int(call->substr(0, call->find(' '))).value_or(-1))) continue;
    restart_sleep(static_cast<pid_t>(parse_int(name_of(thread)).value_or(0)));
  }
}

}  // namespace gleaner::startd
#else
void gleaner::startd::restart_sleeps(const Cgroup&) {}
#endif
