// What init does while its job runs.
#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "startd/sandbox/init/init.h"

namespace gleaner::startd {
namespace {

void send(long process, int number) { system_call(SYS_kill, process, number); }

std::int64_t microseconds(const timeval& time) { return time.tv_sec * 1'000'000 + time.tv_usec; }

// What it reaped is added to `end`. The kernel's own sum would count earlier jobs too.
long reap(int* status, int flags, InitReport& end) {
  rusage usage{};
  const long ended = system_call(SYS_wait4, -1, status, flags | __WALL, &usage);
  if (ended <= 0) return ended;
  end.user_microseconds += microseconds(usage.ru_utime);
  end.system_microseconds += microseconds(usage.ru_stime);
  if (usage.ru_maxrss > end.peak_memory_kib) end.peak_memory_kib = usage.ru_maxrss;
  return ended;
}

void signal_descendants(std::uint32_t ancestor, int number);

// The file lists pids, with a space after each.
void signal_children(long file, int number) {
  char text[256]{};
  std::uint32_t child = 0;
  for (long size = 0; (size = system_call(SYS_read, file, text, sizeof text)) > 0;) {
    for (long at = 0; at < size; ++at) {
      if (text[at] >= '0' && text[at] <= '9') {
        child = child * 10 + static_cast<std::uint32_t>(text[at] - '0');
      } else if (child != 0) {
        if (number != SIGCONT) send(child, number);
        if (number != SIGKILL) signal_descendants(child, number);
        if (number == SIGCONT) send(child, number);
        child = 0;
      }
    }
  }
}

// With no PID namespace, the job is this process's descendants, as its orphans come here. A parent is stopped before
// its children and continued after them, so that it starts no other meanwhile, and reaps none whose pid we hold.
void signal_descendants(std::uint32_t ancestor, int number) {
  constexpr int kReading = O_RDONLY | O_CLOEXEC;
  const long threads =
      system_call(SYS_openat, AT_FDCWD, (ShortText() << "/proc/" << ancestor << "/task").text(), kReading);
  if (threads < 0) return;
  alignas(dirent64) char entries[512]{};
  for (long size = 0; (size = system_call(SYS_getdents64, threads, entries, sizeof entries)) > 0;) {
    for (long at = 0; at < size; at += reinterpret_cast<const dirent64*>(entries + at)->d_reclen) {
      const char* thread = entries + at + offsetof(dirent64, d_name);
      const long children = system_call(SYS_openat, threads, (ShortText() << thread << "/children").text(), kReading);
      if (children < 0) continue;
      signal_children(children, number);
      system_call(SYS_close, children);
    }
  }
  system_call(SYS_close, threads);
}

void signal_own_descendants(int number) {
  if (!has_pid_namespace()) signal_descendants(static_cast<std::uint32_t>(system_call(SYS_getpid)), number);
}

void signal_all(pid_t job, int number) {
  signal_own_descendants(number);
  send(has_pid_namespace() ? -1 : -job, number);
}

void end_all(pid_t job, InitReport& end) {
  signal_all(job, SIGKILL);
  while (reap(nullptr, 0, end) > 0) signal_own_descendants(SIGKILL);
}

// A sender outside the PID namespace has no pid in it.
bool is_from_outside(const siginfo_t& signal) { return signal.si_pid == 0 || !has_pid_namespace(); }

// Whoever signals every process may reach the job's before init has looked.
bool end_is_pending() {
  siginfo_t info{};
  const timespec no_wait{};
  return await_signal(signal_bit(kEndJob), &info, &no_wait) == kEndJob && is_from_outside(info);
}

struct JobEnd {
  int status = SIGKILL;
  bool from_outside = true;
};

// The status is SIGKILL's if kEndJob comes first.
JobEnd wait_for(pid_t job, InitReport& end) {
  constexpr Signals kWanted =
      signal_bit(SIGCHLD) | signal_bit(kEndJob) | signal_bit(kSignalFirstProcess) | signal_bit(kSignalAllProcesses);
  while (true) {
    int status = 0;
    for (long ended = 0; (ended = reap(&status, WNOHANG, end)) > 0;) {
      if (ended == job) return {status, false};
    }
    siginfo_t info{};
    const long number = await_signal(kWanted, &info);
    if (number == kEndJob) return {SIGKILL, is_from_outside(info)};
    if (number == kSignalFirstProcess) send(job, info.si_value.sival_int);
    if (number == kSignalAllProcesses) signal_all(job, info.si_value.sival_int);
  }
}

bool await_another_job() {
  siginfo_t info{};
  long number = -EINTR;
  while (number == -EINTR) number = await_signal(signal_bit(kEndJob) | signal_bit(kAnotherJob), &info);
  // A stray signal from `pkill` is not queued, and must not run the last job again.
  return number == kAnotherJob && info.si_code == SI_QUEUE && is_from_outside(info);
}

}  // namespace

void watch(pid_t job, bool may_take_another) {
  InitReport last{.kind = InitReport::Kind::ended};
  const JobEnd end = report({.kind = InitReport::Kind::started}) ? wait_for(job, last) : JobEnd();
  end_all(job, last);
  last.value = end.status;
  if (end.from_outside || end_is_pending()) {
    last.step = kEndedFromOutside;
  } else if (may_take_another && is_as_new()) {
    last.step = kAwaitsAnotherJob;
  }
  if (!report(last) || last.step != kAwaitsAnotherJob || !await_another_job()) leave(0);
}

}  // namespace gleaner::startd
