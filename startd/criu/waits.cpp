#include "startd/criu/waits.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <ctime>
#include <functional>

#include "base/files.h"
#include "base/text.h"
#include "startd/criu/image_files.h"
#include "startd/criu/stopped_job.h"

namespace gleaner::startd {
namespace {

constexpr const char* kWaitsFile = "gleaner-waits";
constexpr std::int64_t kWaitsFormat = 1;

}  // namespace

Status write_waits(const std::string& images, const Waits& waits) {
  std::string text = fmt::format("{}\n", kWaitsFormat);
  for (const auto& [thread, wait] : waits) {
    text += fmt::format("{} {} {} {}\n", thread, wait.call, wait.result, wait.return_address);
  }
  return write_file(join_path(images, kWaitsFile), text, 0600);
}

Result<Waits> read_waits(const std::string& images) {
  const std::string path = join_path(images, kWaitsFile);
  Waits waits;
  if (!path_exists(path)) return waits;
  TRY_ASSIGN(const std::string text, read_file(path));
  const auto words = split(text, " \n");
  if (words.size() % 4 != 1 || parse_int(words[0]) != kWaitsFormat) return damaged_image(path);
  const auto number = [&](std::size_t at) { return parse_int(words[at]).value_or(0); };
  for (std::size_t at = 1; at < words.size(); at += 4) {
    waits[static_cast<pid_t>(number(at))] = {number(at + 1), number(at + 2), number(at + 3)};
  }
  return waits;
}

#if defined(__x86_64__)
namespace {

// What a stopped call has returned so far, which the program never sees: the kernel's ERESTART_RESTARTBLOCK,
// ERESTARTNOHAND and ERESTARTSYS.
constexpr auto kGoOnFromRecord = static_cast<unsigned long long>(-516);
constexpr auto kRestartUnlessHandled = static_cast<unsigned long long>(-514);
constexpr auto kRestartIfHandlerAsks = static_cast<unsigned long long>(-512);
constexpr unsigned kCallInstructionBytes = 2;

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

bool restart_sleep(pid_t thread, user_regs_struct& registers) {
  recognise_sleep(registers);
  if (registers.rax != kGoOnFromRecord || !may_restart(thread, registers)) return false;
  registers.rax = kRestartUnlessHandled;
  return true;
}

// `edit` says whether it changed them.
void edit_registers(const std::string& path, const std::function<bool(pid_t, user_regs_struct&)>& edit) {
  const auto thread = static_cast<pid_t>(parse_int(name_of(path)).value_or(0));
  if (::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return;
  ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
  // It goes round again only for a thread that is killed meanwhile, whose end its tracer must collect.
  for (int status = 0; TEMP_FAILURE_RETRY(::waitpid(thread, &status, __WALL)) == thread && WIFSTOPPED(status);) {
    user_regs_struct registers{};
    ::ptrace(PTRACE_GETREGS, thread, nullptr, &registers);
    if (edit(thread, registers)) ::ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
    const long arriving_signal = status >> 16 == 0 ? WSTOPSIG(status) : 0;
    if (::ptrace(PTRACE_DETACH, thread, nullptr, arriving_signal) == 0) return;
  }
}

}  // namespace

void restart_sleeps(const Cgroup& job) {
  for (const std::string& thread : entries_in_proc(job, "task")) {
    const auto call = read_file(thread + "/syscall");
    if (!call || !is_timed_wait(parse_int(call->substr(0, call->find(' '))).value_or(-1))) continue;
    edit_registers(thread, restart_sleep);
  }
}

Waits prepare_waits(const Cgroup& job) {
  Waits waits;
  for (const JobThread& thread : threads_of(job)) {
    // gleaner-init handles no signal, and its end is for another to collect.
    if (thread.process == 1) continue;
    edit_registers(thread.path, [&](pid_t id, user_regs_struct& registers) {
      if (static_cast<std::int64_t>(registers.orig_rax) < 0) return false;
      const bool restarted = restart_sleep(id, registers);
      if (registers.rax == kRestartUnlessHandled || registers.rax == kRestartIfHandlerAsks) {
        waits[thread.id] = {static_cast<std::int64_t>(registers.orig_rax), static_cast<std::int64_t>(registers.rax),
                            static_cast<std::int64_t>(registers.rip)};
      }
      return restarted;
    });
  }
  return waits;
}

void reenter_waits(const Cgroup& job, const Waits& waits) {
  for (const JobThread& thread : threads_of(job)) {
    const auto found = waits.find(thread.id);
    if (found == waits.end()) continue;
    const auto call = static_cast<unsigned long long>(found->second.call);
    const auto result = static_cast<unsigned long long>(found->second.result);
    const auto return_address = static_cast<unsigned long long>(found->second.return_address);
    edit_registers(thread.path, [&](pid_t, user_regs_struct& registers) {
      if (registers.rip + kCallInstructionBytes != return_address || registers.rax != call) return false;
      registers.orig_rax = call;
      registers.rax = result;
      registers.rip = return_address;
      return true;
    });
  }
}
#else
void restart_sleeps(const Cgroup&) {}
Waits prepare_waits(const Cgroup&) { return {}; }
void reenter_waits(const Cgroup&, const Waits&) {}
#endif

}  // namespace gleaner::startd
