// startd/sandbox/init/init.h: what the parts of gleaner-init share. They call no library.
#pragma once

#include <sys/prctl.h>

#include "startd/sandbox/init_protocol.h"
#include "startd/sandbox/system_call.h"

namespace gleaner::startd {

// Carries out the plan from that step. Returns an exit status, unless a step starts a program or fails.
int follow_plan(std::uint32_t first_step);
// Passes signals on to the job, reaps its orphans, and reports how it ended. Returns only if it may take another job,
// and has been given one.
void watch(pid_t job, bool may_take_another);
// Once a job's processes are gone: whether the next would find nothing of it.
bool is_as_new();

[[noreturn]] inline void leave(int status) {
  for (;;) system_call(SYS_exit_group, status);
}

inline bool has_pid_namespace() { return system_call(SYS_getpid) == 1; }

inline bool report(const InitReport& message) {
  return system_call(SYS_write, kReportFd, &message, sizeof message) == sizeof message;
}

// A change of user undoes this. If the starter went before it, the next report fails.
inline void end_with_starter() { system_call(SYS_prctl, PR_SET_PDEATHSIG, has_pid_namespace() ? SIGKILL : kEndJob); }

// As the kernel has them.
using Signals = std::uint64_t;
constexpr Signals signal_bit(int number) { return Signals{1} << (number - 1); }

inline long await_signal(Signals wanted, siginfo_t* info, const timespec* limit = nullptr) {
  return system_call(SYS_rt_sigtimedwait, &wanted, info, limit, sizeof wanted);
}

inline std::uint32_t number_in(const char* digits) {
  std::uint32_t number = 0;
  for (; *digits >= '0' && *digits <= '9'; ++digits) number = number * 10 + static_cast<std::uint32_t>(*digits - '0');
  return number;
}

// A few short words and numbers, joined.
class ShortText {
 public:
  ShortText& operator<<(const char* more) {
    while (*more != '\0' && size_ < sizeof text_ - 1) text_[size_++] = *more++;
    return *this;
  }
  ShortText& operator<<(std::uint32_t number) {
    if (number >= 10) *this << number / 10;
    const char digit[] = {static_cast<char>('0' + number % 10), '\0'};
    return *this << digit;
  }
  const char* text() const { return text_; }

 private:
  char text_[64]{};
  std::size_t size_ = 0;
};

}  // namespace gleaner::startd
