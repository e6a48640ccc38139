// A throw-away pool is two processes that clear up after each other: this one, which runs the command, and the master.
#include "master/pool.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "master/family.h"
#include "master/supervisor.h"
#include "wire/sockets.h"

namespace gleaner::master {
namespace {

constexpr std::string_view kReady = "ready";
constexpr Duration kCommandsTimeToEnd = 5s;  // After a signal that asks it to.
// Not in the pool's folder: jobs can't enter a home folder.
constexpr std::string_view kPersonalExecutePrefix = "/var/tmp/gleaner-execute-";

void warn_unless(const Status& status) {
  if (!status) complain(status.error(), "warning");
}

// Takes the signals that would end us, so that we can clear up first.
class Signals {
 public:
  Signals() {
    sigset_t set;
    ::sigemptyset(&set);
    ::signal(SIGCHLD, SIG_DFL);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD}) {
      struct sigaction now{};
      ::sigaction(number, nullptr, &now);
      if (now.sa_handler != SIG_IGN) ::sigaddset(&set, number);  // As under nohup.
    }
    ::signal(SIGPIPE, SIG_IGN);
    ::sigprocmask(SIG_BLOCK, &set, nullptr);
    fd_.reset(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  }

  int fd() const { return fd_.get(); }
  std::optional<signalfd_siginfo> take() const {
    signalfd_siginfo signal{};
    return ::read(fd(), &signal, sizeof signal) == sizeof signal ? std::optional(signal) : std::nullopt;
  }

 private:
  Fd fd_;
};

struct Launch {
  const PoolDir& dir;
  Fd listener;
  bool dies_with_us = false;
  std::function<void()> clear_up;  // Run by the master as it ends.
};

// Leaves the terminal and all that we inherited, or a caller that reads our output would wait for the pool to end.
void detach(const std::vector<int>& inherited) {
  ::setsid();
  ::prctl(PR_SET_NAME, "gleaner-master");
  if (::chdir("/") != 0) return;
  for (const int fd : inherited) ::close(fd);
  const Fd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), fd);
}

// All that we open ourselves is close-on-exec.
std::vector<int> inherited_descriptors() {
  std::vector<int> inherited;
  const auto names = list_dir("/proc/self/fd");
  for (const std::string& name : names ? *names : std::vector<std::string>()) {
    const int fd = static_cast<int>(parse_int(name).value_or(0));
    if (fd > STDERR_FILENO && ::fcntl(fd, F_GETFD) == 0) inherited.push_back(fd);
  }
  return inherited;
}

// Writes kReady, or else why not, to `report`.
[[noreturn]] void be_master(Launch launch, pid_t parent, Fd report) {
  hold_back_signals();
  if (launch.dies_with_us) {
    ::prctl(PR_SET_PDEATHSIG, SIGQUIT);
    if (::getppid() != parent) ::raise(SIGQUIT);
  }
  detach(inherited_descriptors());
  const auto tell = [&](std::string_view text) {
    if (report) (void)write_all(report.get(), text);
    report.reset();
  };
  const Status outcome = supervise({std::move(launch.listener), true, [&] { tell(kReady); }});
  launch.clear_up();
  if (!outcome) {
    const Diagnostic& problem = outcome.error();
    tell((problem.file.empty() ? "" : fmt::format("{}:{}: ", problem.file, problem.line)) + one_line(problem));
  }
  std::exit(outcome ? 0 : 1);
}

// Returns the master's pid once the pool is ready. Interrupted, it fails with the signal's negated number as the code.
Result<pid_t> start_master(Launch launch, const Signals& signals) {
  ::setenv("CONDOR_CONFIG", launch.dir.config_file().c_str(), 1);
  TRY_ASSIGN(Pipe report, make_pipe());
  const pid_t parent = ::getpid();
  std::fflush(nullptr);
  const pid_t master = ::fork();
  if (master < 0) return system_error("start the master");
  if (master == 0) be_master(std::move(launch), parent, std::move(report.write));
  report.write.reset();
  launch.listener.reset();

  while (!wire::wait_for(report.read.get(), POLLIN, BootClock::now() + 1h, signals.fd())) {
    const auto signal = signals.take();
    if (!signal || signal->ssi_signo == SIGCHLD) continue;
    ::kill(master, SIGQUIT);
    ::waitpid(master, nullptr, 0);
    return Diagnostic{.cause = "interrupted", .code = -static_cast<int>(signal->ssi_signo)};
  }
  TRY_ASSIGN(const std::string text, read_to_end(report.read.get(), kMaxWholeFile));
  if (text == kReady) return master;
  ::waitpid(master, nullptr, 0);
  return Diagnostic{"the pool did not start: " + (text.empty() ? "its master died" : text)};
}

// A kept pool goes back to its last port if it can: that is where its workstations report the jobs that died with it.
Result<Fd> listen_again(const PoolDir& dir) {
  const auto last = read_file(dir / "port");
  const auto address = wire::parse_address("127.0.0.1:" + (last ? *last : "0"));
  auto listener = address ? wire::listen_tcp(*address) : address.error();
  return listener ? std::move(listener) : wire::listen_tcp({"127.0.0.1", 0});
}

// Lays out the folder around a free port, and returns its listener.
Result<Fd> prepare(const PoolDir& dir, const PoolShape& shape, const std::string& execute) {
  TRY_ASSIGN(Fd listener, listen_again(dir));
  TRY_ASSIGN(const std::uint16_t port, wire::port_of(listener.get()));
  TRY_ASSIGN(const std::vector<Diagnostic> warnings, dir.lay_out(shape, port, execute));
  TRY(write_file(dir / "port", std::to_string(port)));
  for (const Diagnostic& warning : warnings) complain(warning, "warning");
  return listener;
}

// Under root, jobs and shadows run as other users and must get in. Otherwise nobody else has any business there.
mode_t folder_mode() { return ::geteuid() == 0 ? 0755 : 0700; }

Result<std::string> make_pool_folder(std::string_view prefix) {
  TRY_ASSIGN(std::string path, make_temp_dir(std::string(prefix)));
  if (::chmod(path.c_str(), folder_mode()) != 0) return system_error("open up " + path);
  return path;
}

Result<Command> command_for(const PoolDir& dir, const PoolShape& shape, bool own_folder,
                            const std::vector<std::string>& words) {
  // The shell searches the new PATH as the new user, and knows the statuses for a command that can't be run.
  Command command{.argv = {"/bin/sh", "-c", "exec \"$@\"", "gleaner pool run"}, .parent_death_signal = SIGKILL};
  command.argv.insert(command.argv.end(), words.begin(), words.end());
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) command.fds.emplace_back(fd, fd);

  TRY_ASSIGN(const std::string programs, programs_for(shape.user, dir.beside("bin")));
  const char* path = std::getenv("PATH");
  std::vector<std::pair<std::string, std::string>> changes{
      {"PATH", programs + ":" + (path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin")},
      {"CONDOR_CONFIG", dir.config_file()}};
  if (own_folder) {
    command.dir = dir.beside("work");
    TRY(make_dirs(command.dir));
    if (::chown(command.dir.c_str(), shape.user->uid, shape.user->gid) != 0)
      return system_error("give away " + command.dir);
    changes.emplace_back("PWD", command.dir);
  }
  command.environment = current_environment();
  if (shape.user && shape.user->uid != ::geteuid()) {
    command.account = shape.user;
    const bool homeless = own_folder && !path_exists(shape.user->home);
    changes.insert(changes.end(), {{"USER", shape.user->name},
                                   {"LOGNAME", shape.user->name},
                                   {"HOME", homeless ? command.dir : shape.user->home}});
    std::erase_if(*command.environment, [](const std::string& entry) { return entry.starts_with("XDG_"); });
  }
  for (const auto& [name, value] : changes) {
    const std::string start = name + "=";
    std::erase_if(*command.environment, [&](const std::string& entry) { return entry.starts_with(start); });
    command.environment->push_back(start + value);
  }
  return command;
}

// Reaps whatever has ended. Gives the command's status if it is among them.
std::optional<int> reap(pid_t command, pid_t master) {
  int status = 0;
  while (const pid_t ended = std::max(0, ::waitpid(-1, &status, WNOHANG))) {
    const Exit exit{WIFSIGNALED(status), WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)};
    if (ended == command) return exit.shell_status();
    if (ended == master && !exit.success()) complain({"the pool is gone: its master " + exit.describe()}, "warning");
  }
  return std::nullopt;
}

int wait_for_command(const Child& command, pid_t master, const Signals& signals) {
  std::optional<Time> deadline;
  int asked_by = 0;
  for (;;) {
    if (const std::optional<int> status = reap(command.pid(), master)) return *status;
    if (deadline && BootClock::now() >= *deadline) return 128 + asked_by;
    (void)wire::wait_for(signals.fd(), POLLIN, deadline.value_or(BootClock::now() + 24h));
    const auto signal = signals.take();
    if (!signal || signal->ssi_signo == SIGCHLD) continue;
    // The terminal sends its keys' signals to the command too, which decides what they mean.
    if (signal->ssi_code == SI_KERNEL && signal->ssi_signo != SIGHUP) continue;
    asked_by = static_cast<int>(signal->ssi_signo);
    command.signal(asked_by);
    if (!deadline) deadline = BootClock::now() + kCommandsTimeToEnd;
  }
}

Result<int> run_in(const PoolDir& dir, const PoolShape& shape, bool own_folder, const std::vector<std::string>& words,
                   const Signals& signals) {
  const mode_t callers_mask = ::umask(022);
  TRY(make_dirs(dir.path()));
  TRY(write_file(dir.lock_file(), ""));
  TRY_ASSIGN(Fd listener, prepare(dir, shape, dir / "execute"));
  TRY_ASSIGN(const Command command, command_for(dir, shape, own_folder, words));
  const auto remove_if_orphaned = [&dir, parent = ::getpid()] {
    if (::getppid() != parent) (void)remove_tree(std::string(parent_of(dir.path())));
  };
  const Result<pid_t> master = start_master({dir, std::move(listener), true, remove_if_orphaned}, signals);
  if (!master) return master.error().code < 0 ? Result<int>(128 - master.error().code) : master.error();

  ::umask(callers_mask);
  TRY_ASSIGN(const Child child, spawn(command));
  return wait_for_command(child, *master, signals);
}

// `execute` in a personal pool's folder is a link to the real one.
void remove_personal_execute(const PoolDir& dir) {
  const std::string link = dir / "execute";
  std::array<char, PATH_MAX> target{};
  struct stat info{};
  if (::readlink(link.c_str(), target.data(), target.size() - 1) > 0 && ::lstat(target.data(), &info) == 0 &&
      std::string_view(target.data()).starts_with(kPersonalExecutePrefix) && info.st_uid == ::geteuid()) {
    warn_unless(remove_tree(target.data()));
  }
  ::unlink(link.c_str());
}

// The queue, the history and the logs stay. Without the configuration, the tools no longer look here.
void put_away(const PoolDir& dir) {
  remove_personal_execute(dir);
  ::unlink(dir.config_file().c_str());
}

Status start_in(const PoolDir& dir, const PoolShape& shape, const Signals& signals) {
  TRY(remove_job_cgroups(dir / "run"));
  remove_personal_execute(dir);
  TRY_ASSIGN(const std::string execute, make_pool_folder(kPersonalExecutePrefix));
  if (::symlink(execute.c_str(), (dir / "execute").c_str()) != 0) {
    const Diagnostic problem = system_error("make " + dir / "execute");
    warn_unless(remove_tree(execute));
    return problem;
  }
  TRY_ASSIGN(Fd listener, prepare(dir, shape, execute));
  TRY(start_master({dir, std::move(listener), false, [&dir] { put_away(dir); }}, signals));
  return {};
}

}  // namespace

void complain(const Diagnostic& problem, std::string_view severity) {
  fmt::print(stderr, "{}{}\n", problem.file.empty() ? "gleaner pool: " : "", render(problem, severity));
}

Result<int> run_pool(const PoolShape& shape, bool own_folder, const std::vector<std::string>& command) {
  const Signals signals;
  // A shell may have started these before it became this program, as for `> >(tee log)`.
  const std::vector<Process> strangers = descendants_of(::getpid());
  adopt_orphans();
  TRY_ASSIGN(const std::string path, make_pool_folder("/tmp/gleaner-pool-"));
  const PoolDir dir(path + "/state");  // Jobs are never shown a pool's state, so the user's folder lies beside it.
  Result<int> status = run_in(dir, shape, own_folder, command, signals);
  warn_unless(end_descendants(strangers));
  warn_unless(remove_job_cgroups(dir / "run"));
  warn_unless(remove_tree(path));
  return status;
}

Status start_personal_pool(const PoolShape& shape) {
  const Signals signals;
  const PoolDir dir(config::personal_pool_dir());
  ::umask(022);
  TRY(make_dirs(std::string(parent_of(dir.path()))));
  TRY(make_dirs(dir.path(), folder_mode()));
  // The master inherits the lock, and keeps it.
  TRY_ASSIGN(const Fd lock, open_file(dir.lock_file(), O_RDWR | O_CREAT, 0600));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return Diagnostic{"your pool is running already",
                      "see it with `gleaner pool status`, or end it with `gleaner pool stop`"};
  }
  Status started = start_in(dir, shape, signals);
  if (!started) put_away(dir);
  return started;
}

}  // namespace gleaner::master
