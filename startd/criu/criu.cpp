#include "startd/criu/criu.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <set>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "startd/criu/image_files.h"
#include "startd/criu/inspection.h"
#include "startd/criu/stopped_job.h"
#include "startd/criu/waits.h"
#include "startd/sandbox/job_processes.h"

namespace gleaner::startd {
namespace {

constexpr const char* kLogName = "criu.log";
constexpr const char* kSystemPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
constexpr int kMostDumps = 4;

// CRIU runs it at each stage. At the chosen one it says so on CRIU's output, and waits for the end of CRIU's input.
constexpr std::string_view kPauseScript = R"(#!/bin/sh
[ "$CRTOOLS_SCRIPT_ACTION" = {} ] || exit 0
echo >/proc/$PPID/fd/1
read -r nothing </proc/$PPID/fd/0 || true
)";

struct KnownCause {
  std::string_view in_log;
  const char* cause;
  const char* remedy;
};

constexpr const char* kCloseConnections = "have the job close its network connections while it computes";
constexpr std::array<KnownCause, 10> kKnownCauses{{
    {"Connected TCP socket", "the job has an open TCP connection", kCloseConnections},
    {"In-flight connection", "the job has an open TCP connection", kCloseConnections},
    {"Can't get 1:16 opt", "the job has a network socket, and this CRIU can dump none without gleaner-criu.so",
     "put that file beside gleanerd on the workstation"},
    {"External socket is used", "the job has a Unix socket to a program outside it", kCloseConnections},
    {"half of stream unix", "the job has a Unix socket to a program outside it", kCloseConnections},
    {"fsnotify", kWatchesFiles, kUseVanilla},
    {"Zombies with threads", "a process of the job has threads that outlive its first",
     "have main() wait for them, in place of calling pthread_exit()"},
    {"io_uring", "the job uses io_uring", kUseVanilla},
    {"nested", "the job has made namespaces of its own", kUseVanilla},
    {"No space left on device", "this workstation's disk is full", ""},
}};

// CRIU makes folders in /tmp, and leaves them if it is killed. So it gets its own, in which `needed` must still be
// found.
std::vector<std::string> folders_of_tmp(std::initializer_list<std::string> needed) {
  std::set<std::string> names;
  const auto add = [&](const std::string& path, const std::string& tmp) {
    if (path != tmp && is_within(path, tmp)) names.insert(split(path.substr(tmp.size()), "/").front());
  };
  for (const std::string& path : needed) {
    add(normal_path(path), "/tmp");
    add(real_path(path), real_path("/tmp"));
  }
  return {names.begin(), names.end()};
}

// Names one build of the program on one boot of this machine.
Result<std::string> identity_of(const std::string& program, std::string_view boot) {
  struct stat info{};
  if (::stat(program.c_str(), &info) != 0) return system_error("find " + program);
  return fmt::format("{} {} {} {}\n", boot, info.st_dev, info.st_ino, info.st_ctim.tv_sec);
}

Status check(const std::string& program, int passes) {
  TRY_ASSIGN(const std::string boot, read_file("/proc/sys/kernel/random/boot_id"));
  TRY_ASSIGN(const std::string identity, identity_of(program, trim(boot)));
  TRY_ASSIGN(std::string passed, read_at(passes, std::size_t{1} << 20, 0));
  if (passed.find(identity) != std::string::npos) return {};
  const Command command{.argv = {program, "check", "--no-default-config"},
                        .environment = {{kSystemPath}},
                        .own_tmp = folders_of_tmp({program, program_dir()})};
  TRY_ASSIGN(const Captured checked, capture(command, 60s));
  if (!checked.exit.success()) {
    return Diagnostic{.cause = fmt::format("`{} check` fails: {}", program, explain_criu_log(checked.err).cause)};
  }
  if (!passed.starts_with(trim(boot))) passed.clear();
  if (::ftruncate(passes, 0) != 0) return system_error("note that CRIU works");
  return write_all_at(passes, passed + identity, 0);
}

// Waits for `event`, or else for CRIU's end.
Result<bool> await_from(const Child& criu, int event, const CriuJob& job) {
  std::array<pollfd, 3> watched{{{criu.pidfd(), POLLIN, 0}, {event, POLLIN, 0}, {job.cancel, POLLIN, 0}}};
  TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1));
  if (watched[0].revents != 0) return false;
  if (watched[1].revents != 0) return true;
  return system_error("wait for CRIU", ECANCELED);
}

Status await_success(Child& criu, const CriuJob& job) {
  TRY(await_from(criu, -1, job));
  const Exit exit = criu.wait();
  if (exit.success()) return {};
  const auto text = read_file(join_path(job.logs, kLogName));
  if (!text || text->empty()) return Diagnostic{.cause = "CRIU " + exit.describe()};
  for (const std::string& line : split(text->substr(0, 4096), "\n")) log::info("criu: {}", printable(line));
  return explain_criu_log(*text);
}

// Calls `meanwhile` while CRIU waits at `stage`, with the job's threads stopped.
Status run(Command command, const CriuJob& job, std::string_view stage, const std::function<Status()>& meanwhile) {
  const std::string script = join_path(job.logs, "pause");
  TRY(write_file(script, fmt::format(kPauseScript, stage), 0700));
  TRY_ASSIGN(const Pipe paused, make_pipe());
  TRY_ASSIGN(Pipe go_on, make_pipe());
  command.argv.insert(command.argv.end(), {"--action-script", script});
  command.fds.insert(command.fds.end(), {{STDIN_FILENO, go_on.read.get()}, {STDOUT_FILENO, paused.write.get()}});
  TRY_ASSIGN(Child criu, spawn(command));
  // It has this thread's priority, but a session of its own.
  if (::sched_getscheduler(0) == SCHED_IDLE) lower_session_priority(criu.pid());
  TRY_ASSIGN(const bool waits, await_from(criu, paused.read.get(), job));
  Status done = waits ? meanwhile() : Diagnostic{.cause = fmt::format("CRIU did not stop at {}", stage)};
  go_on.write.reset();
  TRY(await_success(criu, job));
  return done;
}

// CRIU goes on reading them after it has entered the job's user namespace, through a descriptor of their folder.
Status make_readable(const std::string& images) {
  TRY_ASSIGN(const auto names, list_dir(images));
  for (const std::string& name : names) {
    if (::chmod(join_path(images, name).c_str(), 0644) != 0) return system_error("open up the image " + name);
  }
  return ::chmod(images.c_str(), 0755) == 0 ? Status() : system_error("open up " + images);
}

// CRIU reads a task's pending signals first and its timers later, so a timer that fires in between is in neither.
Result<bool> has_missed_a_signal(const CriuJob& job, const std::vector<JobThread>& before) {
  for (const JobThread& thread : threads_of(*job.cgroup)) {
    const auto earlier = std::ranges::find(before, thread.id, &JobThread::id);
    if (earlier == before.end()) continue;
    const std::uint64_t fresh = thread.pending_signals & ~earlier->pending_signals;
    if (fresh == 0) continue;
    TRY_ASSIGN(const std::uint64_t saved, signals_in_images(job.images, thread.process, thread.id));
    if ((fresh & ~saved) != 0) return true;
  }
  return false;
}

// Whether it succeeds or not, CRIU leaves the tree's first process to its own parent. Unreaped, its pid can't be
// reused.
std::optional<Child> adopt_only_child() {
  const auto children = read_file("/proc/thread-self/children");
  const auto pid = children ? parse_int(trim(*children)) : std::nullopt;
  if (!pid) return std::nullopt;
  Fd pidfd(static_cast<int>(::syscall(SYS_pidfd_open, *pid, 0)));
  if (!pidfd) return std::nullopt;
  return Child(static_cast<pid_t>(*pid), std::move(pidfd));
}

}  // namespace

Diagnostic explain_criu_log(std::string_view log) {
  std::vector<std::string> errors = split(log, "\n");
  std::erase_if(errors, [](const std::string& line) { return line.find("Error (") == std::string::npos; });
  for (const std::string& line : errors) {
    for (const KnownCause& known : kKnownCauses) {
      if (line.find(known.in_log) != std::string::npos) return {.cause = known.cause, .remedy = known.remedy};
    }
  }
  // Its probes of the kernel and the tools complain first, and it goes on regardless.
  const auto telling = std::ranges::find_if(errors, [](const std::string& line) {
    return line.find("kerndat") == std::string::npos && line.find("criu/util.c") == std::string::npos;
  });
  if (errors.empty()) return {.cause = "CRIU gave no reason"};
  const std::string& line = telling != errors.end() ? *telling : errors.back();
  const std::size_t place_end = line.find("): ", line.find("Error ("));
  return {.cause = "CRIU says: " + printable(place_end == std::string::npos ? line : line.substr(place_end + 3, 400))};
}

Result<Criu> Criu::find(const std::vector<std::string>& candidates, const std::string& passes) {
  TRY_ASSIGN(const Fd file, open_file(passes, O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  ::flock(file.get(), LOCK_EX);  // Of several startds that start together, one checks.
  std::optional<Diagnostic> problem;
  for (const std::string& program : candidates) {
    const Status checked = check(program, file.get());
    if (checked) return Criu(program);
    if (!problem) problem = checked.error();
  }
  if (!problem) problem = Diagnostic{.cause = "CRIU is not installed"};
  problem->remedy = "install CRIU 4.1 or later, or set the knob CRIU to its path";
  return *problem;
}

Command Criu::command(const char* action, const CriuJob& job) const {
  return {.argv = {program_, action, "--no-default-config", "--images-dir", job.images, "--work-dir", job.logs,
                   "--log-file", kLogName, "--file-locks", "--manage-cgroups=ignore"},
          .environment = {{kSystemPath}},
          .dir = "/",
          .new_session = true,
          .own_tmp = folders_of_tmp({program_, program_dir(), job.logs}),
          .parent_death_signal = SIGKILL};
}

Status Criu::dump(const CriuJob& job, pid_t init, const std::function<Status()>& save_files) const {
  // CRIU would search the submit host's folders for the watched files, with the job frozen.
  if (has_inotify_watch(*job.cgroup)) return Diagnostic{kWatchesFiles, kUseVanilla};
  Command dump = command("dump", job);
  // By its descriptor, as LD_PRELOAD can't name a path with a space.
  const auto preload = open_file(join_path(program_dir(), "gleaner-criu.so"), O_RDONLY);
  if (preload) {
    dump.fds.emplace_back(3, preload->get());
    dump.environment->emplace_back("LD_PRELOAD=/proc/self/fd/3");
  }
  dump.argv.insert(dump.argv.end(), {"--tree", std::to_string(init), "--leave-running", "--freeze-cgroup",
                                     job.cgroup->path(), "--ghost-limit", "4000M", "--link-remap", "--timeout", "120"});
  for (const ExternalMount& mount : job.mounts) {
    dump.argv.insert(dump.argv.end(), {"--external", fmt::format("mnt[{0}]:{0}", mount.target)});
  }

  for (int tries = 1;; ++tries) {
    const Waits waits = prepare_waits(*job.cgroup);
    const std::vector<JobThread> before = threads_of(*job.cgroup);
    bool again = false;
    Status dumped = run(dump, job, "post-dump", [&]() -> Status {
      TRY(inspect_images(job));
      TRY_ASSIGN(const bool missed, has_missed_a_signal(job, before));
      again = missed && tries < kMostDumps;
      if (again) return {};
      TRY(write_waits(job.images, waits));
      TRY(rename_deleted_folders(job.images, [&](const std::string& path) { return is_folder_for(init, path); }));
      return save_files();
    });
    reenter_waits(*job.cgroup, waits);
    if (!dumped || !again) return dumped;
    TRY(remove_tree(job.images));
    TRY(make_dirs(job.images, 0700));
  }
}

Result<Child> Criu::restore(const CriuJob& job, const Restore& restore) const {
  TRY(inspect_images(job));
  TRY(replace_id_maps(job.images, {{0, restore.host_root}, {job.inner_id, restore.host_job}}));
  TRY(mend_timers(job.images));
  TRY_ASSIGN(const Waits waits, read_waits(job.images));
  TRY(make_readable(job.images));
  Command launch = command("restore", job);
  launch.cgroup = job.cgroup->fd();  // What it restores stays where it was born.
  launch.fds = {{3, restore.new_pipe}};
  launch.argv.insert(launch.argv.end(), {"--root", restore.root, "--restore-detached", "--restore-sibling",
                                         "--inherit-fd", fmt::format("fd[3]:pipe:[{}]", restore.old_pipe)});
  for (const ExternalMount& mount : job.mounts) {
    launch.argv.insert(launch.argv.end(), {"--external", fmt::format("mnt[{}]:{}", mount.target, mount.source)});
  }
  bool frozen = false;
  const Status restored = run(launch, job, "pre-resume", [&]() -> Status {
    // CRIU makes pipes as the sandbox's root, and the job could then not open /dev/stdout or /dev/fd/N.
    TRY(give_pipes(*job.cgroup, restore.host_root, restore.host_job, restore.new_pipe));
    if (waits.empty()) return {};
    const Status froze = freeze_all_but_criu(*job.cgroup);
    if (!froze) log::warning("a signal may not end a restored job's wait: {}", one_line(froze.error()));
    frozen = static_cast<bool>(froze);
    return {};
  });
  std::optional<Child> init = adopt_only_child();
  if (frozen) {
    if (restored) reenter_waits(*job.cgroup, waits);
    TRY(job.cgroup->thaw());
  }
  TRY(restored);
  if (!init) return Diagnostic{.cause = "CRIU restored no process"};
  return std::move(*init);
}

}  // namespace gleaner::startd
