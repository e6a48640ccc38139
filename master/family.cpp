#include "master/family.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <optional>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "wire/sockets.h"

namespace gleaner::master {
namespace {

constexpr Duration kTimeToDie = 30s;

// A /proc that was mounted for another PID namespace gives our numbers to strangers.
bool proc_is_ours() {
  std::array<char, 32> self{};
  return ::readlink("/proc/self", self.data(), self.size() - 1) > 0 && parse_int(self.data()) == ::getpid();
}

bool send(const Process& process, int signal) {
  const Fd pidfd = hold(process);
  return pidfd && ::syscall(SYS_pidfd_send_signal, pidfd.get(), signal, nullptr, 0) == 0;
}

void wait_for_deaths(const std::vector<Process>& processes, Duration limit) {
  const Time deadline = BootClock::now() + limit;
  for (const Process& process : processes) {
    if (const Fd pidfd = hold(process); pidfd && !wire::wait_for(pidfd.get(), POLLIN, deadline)) return;
  }
}

}  // namespace

std::vector<Process> descendants_of(pid_t ancestor, const std::vector<Process>& spared) {
  const auto names = list_dir("/proc");
  if (!names || !proc_is_ours()) return {};
  std::multimap<pid_t, Process> by_parent;
  for (const std::string& name : *names) {
    const auto pid = parse_int(name);
    const auto process = pid ? look_up_process(static_cast<pid_t>(*pid)) : std::nullopt;
    if (process && std::ranges::count(spared, *process) == 0) by_parent.emplace(process->parent, *process);
  }
  std::vector<Process> found;
  const auto add_children = [&](pid_t parent) {
    while (auto child = by_parent.extract(parent)) found.push_back(child.mapped());
  };
  add_children(ancestor);
  for (std::size_t i = 0; i < found.size(); ++i) add_children(found[i].pid);
  return found;
}

Fd hold(pid_t pid) { return Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))); }

Fd hold(const Process& process) {
  Fd pidfd = hold(process.pid);
  return pidfd && look_up_process(process.pid) == process ? std::move(pidfd) : Fd();
}

void kill_all(const std::vector<Process>& processes) {
  for (const Process& process : processes) send(process, SIGKILL);
  wait_for_deaths(processes, 2s);
}

std::vector<Process> halt_family(pid_t child) {
  ::kill(child, SIGSTOP);
  std::vector<Process> halted;
  // A family that can't be stopped, and keeps forking, must not keep us here.
  for (int round = 0; round < 20; ++round) {
    const std::size_t before = halted.size();
    for (const Process& process : descendants_of(child)) {
      if (std::ranges::count(halted, process) == 0 && send(process, SIGSTOP)) halted.push_back(process);
    }
    if (halted.size() == before) break;
  }
  return halted;
}

void adopt_orphans() { ::prctl(PR_SET_CHILD_SUBREAPER, 1); }

Status end_descendants(const std::vector<Process>& spared) {
  const Time deadline = BootClock::now() + kTimeToDie;
  for (;;) {
    pid_t reaped = 0;
    do {
      reaped = ::waitpid(-1, nullptr, WNOHANG | __WALL);
    } while (reaped > 0);
    if (reaped < 0) return {};  // No child, so no descendant.

    std::vector<Process> left = descendants_of(::getpid(), spared);
    if (left.empty()) return {};
    const Process first = left.front();
    std::erase_if(left, [](const Process& process) { return !send(process, SIGKILL) && errno == EPERM; });
    if (left.empty() || BootClock::now() > deadline) {
      return Diagnostic{fmt::format("process {} could not be ended", first.pid),
                        fmt::format("see what it is with `ps -l {}`", first.pid)};
    }
    // Briefly: the first process of a PID namespace can't die until we have reaped the others.
    wait_for_deaths(left, 20ms);
  }
}

}  // namespace gleaner::master
