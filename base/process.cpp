#include "base/process.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace gleaner {
namespace {

constexpr std::size_t kMaxCapturedBytes = std::size_t{64} << 20;

// All that the child needs, made beforehand: between fork and exec it may not allocate.
struct Launch {
  const Command& command;
  std::string program;
  std::vector<char*> argv, environment;
  std::vector<std::pair<int, int>> fds;
  int first_spare_fd = 3;
  pid_t parent = ::getpid();
};

// What the child sends back if it does not reach exec.
struct LaunchFailure {
  const char* step;
  int code;
};

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

bool become(const Account& account, bool keep_root_capabilities) {
  if (::geteuid() != 0) {
    errno = EPERM;
    return account.uid == ::geteuid();
  }
  if (::syscall(SYS_setgroups, account.groups.size(), account.groups.data()) != 0 ||
      ::syscall(SYS_setresgid, account.gid, account.gid, account.gid) != 0) {
    return false;
  }
  if (account.uid != 0) return ::syscall(SYS_setresuid, account.uid, account.uid, account.uid) == 0;
  if (keep_root_capabilities) return true;
  // Root regains its capabilities at exec unless these bits are set. EPERM: it has none to lose.
  if (::prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED) != 0 && errno != EPERM) return false;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  return ::syscall(SYS_capset, &header, none.data()) == 0;
}

void try_to_take_own_tmp(const std::vector<std::string>& shown) {
  if (::unshare(CLONE_NEWNS) != 0 || ::mount("", "/", "", MS_REC | MS_SLAVE, "") != 0) return;
  const Fd machines(::open("/tmp", O_PATH | O_CLOEXEC));
  if (::mount("tmp", "/tmp", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777") != 0) return;
  const Fd own(::open("/tmp", O_PATH | O_CLOEXEC));
  const auto show = [&](const std::string& name) {
    const Fd tree(::open_tree(machines.get(), name.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE));
    return tree && ::mkdirat(own.get(), name.c_str(), 0755) == 0 &&
           ::move_mount(tree.get(), "", own.get(), name.c_str(), MOVE_MOUNT_F_EMPTY_PATH) == 0;
  };
  if (!std::ranges::all_of(shown, show)) ::umount2("/tmp", MNT_DETACH);
}

// Returns only on failure, with the step that failed.
const char* become_program(Launch& launch) {
  const Command& command = launch.command;
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  if (command.new_session) ::setsid();
  if (command.cgroup >= 0 && ::write(::openat(command.cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC), "0", 1) < 0) {
    return "join the cgroup of";
  }
  if (command.own_tmp) try_to_take_own_tmp(*command.own_tmp);

  // Move the sources out of the way first: one may sit on another's target.
  for (auto& [target, source] : launch.fds) {
    source = ::fcntl(source, F_DUPFD_CLOEXEC, launch.first_spare_fd);
    if (source < 0) return "pass descriptors to";
  }
  ::syscall(SYS_close_range, 3, ~0U, CLOSE_RANGE_CLOEXEC);
  for (const auto& [target, source] : launch.fds) {
    if (::dup2(source, target) < 0) return "pass descriptors to";
  }

  if (command.account && !become(*command.account, command.keep_root_capabilities)) return "change user to run";
  if (!command.dir.empty() && ::chdir(command.dir.c_str()) != 0) return "enter the working folder of";
  if (command.parent_death_signal != 0) {  // After the change of user, which would clear it.
    ::prctl(PR_SET_PDEATHSIG, command.parent_death_signal);
    if (::getppid() != launch.parent) ::_exit(127);
  }
  ::execve(launch.program.c_str(), launch.argv.data(), command.environment ? launch.environment.data() : environ);
  return "run";
}

int poll_timeout(Duration left) {
  return static_cast<int>(
      std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::milliseconds>(left).count(), 0, INT_MAX));
}

}  // namespace

std::string Exit::describe() const {
  return by_signal ? fmt::format("was ended by signal {}", code) : fmt::format("exited with status {}", code);
}

Child::~Child() {
  if (!pidfd_ || exit_) return;
  signal(SIGKILL);
  wait();
}

void Child::signal(int number) const { ::syscall(SYS_pidfd_send_signal, pidfd_.get(), number, nullptr, 0); }

Exit Child::wait() {
  if (!exit_) {
    siginfo_t info{};
    TEMP_FAILURE_RETRY(::waitid(P_PIDFD, pidfd_.get(), &info, WEXITED));
    exit_ = Exit{info.si_code != CLD_EXITED, info.si_status};
  }
  return *exit_;
}

std::optional<Exit> Child::wait_for(Duration limit) {
  pollfd ended{pidfd_.get(), POLLIN, 0};
  if (!exit_ && TEMP_FAILURE_RETRY(::poll(&ended, 1, poll_timeout(limit))) <= 0) return std::nullopt;
  return wait();
}

Result<Child> spawn(const Command& command) {
  Launch launch{command, command.program, pointers_to(command.argv), {}, command.fds};
  if (launch.program.empty()) {
    const auto found = find_program(command.argv.at(0));
    if (!found) return system_error("run " + command.argv[0], ENOENT);
    launch.program = *found;
  }
  if (command.environment) launch.environment = pointers_to(*command.environment);
  TRY_ASSIGN(const Fd null, open_file("/dev/null", O_RDWR));
  for (int standard = 0; standard < 3; ++standard) {
    if (std::ranges::count(command.fds, standard, &std::pair<int, int>::first) == 0) {
      launch.fds.emplace_back(standard, null.get());
    }
  }
  for (const auto& [target, source] : launch.fds) launch.first_spare_fd = std::max(launch.first_spare_fd, target + 1);
  TRY_ASSIGN(Pipe report, make_pipe());
  report.write.reset(::fcntl(report.write.get(), F_DUPFD_CLOEXEC, launch.first_spare_fd));

  // No handler of ours may run in the child.
  sigset_t all;
  sigset_t saved;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &saved);
  int pidfd = -1;
  const auto pid = static_cast<pid_t>(::syscall(SYS_clone, CLONE_PIDFD | SIGCHLD, nullptr, &pidfd, nullptr, nullptr));
  if (pid == 0) {
    const LaunchFailure failure{become_program(launch), errno};
    ::_exit(::write(report.write.get(), &failure, sizeof failure) < 0 ? 126 : 127);
  }
  const int clone_error = errno;
  ::pthread_sigmask(SIG_SETMASK, &saved, nullptr);
  if (pid < 0) return system_error("start " + launch.program, clone_error);

  Child child(pid, Fd(pidfd));
  report.write.reset();
  LaunchFailure failure{};
  if (TEMP_FAILURE_RETRY(::read(report.read.get(), &failure, sizeof failure)) == sizeof failure) {
    return system_error(fmt::format("{} {}", failure.step, launch.program), failure.code);
  }
  return child;
}

Result<Captured> capture(Command command, Duration limit, std::string_view input) {
  const Time deadline = BootClock::now() + limit;
  const Fd in(::memfd_create("input", MFD_CLOEXEC));
  if (!in) return system_error("make a buffer");
  TRY(write_all_at(in.get(), input, 0));
  TRY_ASSIGN(Pipe out, make_pipe());
  TRY_ASSIGN(Pipe err, make_pipe());
  command.fds.insert(command.fds.begin(), {{0, in.get()}, {1, out.write.get()}, {2, err.write.get()}});
  TRY_ASSIGN(Child child, spawn(command));
  out.write.reset();
  err.write.reset();

  Captured captured;
  std::array<pollfd, 3> watched{{{out.read.get(), POLLIN, 0}, {err.read.get(), POLLIN, 0}, {child.pidfd(), POLLIN, 0}}};
  const std::array<std::string*, 2> texts{&captured.out, &captured.err};
  // Ends with the child, not with the pipes, which something that it left running may hold open.
  for (bool drained = false; !drained;) {
    const Duration left = deadline - BootClock::now();
    if (left <= 0s || TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), poll_timeout(left))) <= 0) {
      return Diagnostic{.cause = fmt::format("{} did not finish in {} s", command.argv[0], whole_seconds(limit)),
                        .code = ETIMEDOUT};
    }
    drained = watched[2].revents != 0;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      if (watched[i].revents == 0) continue;
      std::array<char, 16384> buffer;
      const ssize_t count = TEMP_FAILURE_RETRY(::read(watched[i].fd, buffer.data(), buffer.size()));
      if (count <= 0) {
        watched[i].fd = -1;
        continue;
      }
      texts[i]->append(buffer.data(), count);
      if (texts[i]->size() > kMaxCapturedBytes) return system_error("read the output of " + command.argv[0], EFBIG);
      drained = false;
    }
  }
  captured.exit = child.wait();
  return captured;
}

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* path = std::getenv("PATH");
  for (const std::string& dir : split(path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin", ":")) {
    std::string candidate = join_path(dir, name);
    struct stat info{};
    if (::stat(candidate.c_str(), &info) == 0 && S_ISREG(info.st_mode) && ::access(candidate.c_str(), X_OK) == 0) {
      return candidate;
    }
  }
  return std::nullopt;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

}  // namespace gleaner
