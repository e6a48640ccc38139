#include "startd/criu/criu.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

constexpr const char* kLogName = "criu.log";
constexpr const char* kSystemPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct KnownCause {
  std::string_view in_log;
  const char* cause;
  const char* remedy;
};

constexpr const char* kCloseConnections = "have the job close its network connections while it computes";
constexpr const char* kUseVanilla =
    "run it in the vanilla universe, with checkpoint_exit_code if it can save its state";
constexpr std::array<KnownCause, 9> kKnownCauses{{
    {"Connected TCP socket", "the job has an open TCP connection", kCloseConnections},
    {"In-flight connection", "the job has an open TCP connection", kCloseConnections},
    // SO_PASSCRED, which newer kernels refuse on any but a Unix socket.
    {"Can't get 1:16 opt", "the job has a network socket, and this CRIU can dump none on this kernel",
     kCloseConnections},
    {"External socket is used", "the job has a Unix socket to a program outside it", kCloseConnections},
    {"half of stream unix", "the job has a Unix socket to a program outside it", kCloseConnections},
    {"fsnotify", "the job watches files with inotify or fanotify", kUseVanilla},
    {"io_uring", "the job uses io_uring", kUseVanilla},
    {"nested", "the job has made namespaces of its own", kUseVanilla},
    {"No space left on device", "this workstation's disk is full", ""},
}};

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
  TRY_ASSIGN(const Captured checked,
             capture({.argv = {program, "check", "--no-default-config"}, .environment = {{kSystemPath}}}, 60s));
  if (!checked.exit.success()) {
    return Diagnostic{.cause = fmt::format("`{} check` fails: {}", program, explain_criu_log(checked.err).cause)};
  }
  if (!passed.starts_with(trim(boot))) passed.clear();
  if (::ftruncate(passes, 0) != 0) return system_error("note that CRIU works");
  return write_all_at(passes, passed + identity, 0);
}

Status run(const Command& command, const CriuJob& job) {
  TRY_ASSIGN(Child criu, spawn(command));
  std::array<pollfd, 2> watched{{{criu.pidfd(), POLLIN, 0}, {job.cancel, POLLIN, 0}}};
  TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1));
  if (watched[0].revents == 0) return system_error("wait for CRIU", ECANCELED);
  const Exit exit = criu.wait();
  if (exit.success()) return {};
  const auto text = read_file(join_path(job.logs, kLogName));
  if (!text || text->empty()) return Diagnostic{.cause = "CRIU " + exit.describe()};
  for (const std::string& line : split(text->substr(0, 4096), "\n")) log::info("criu: {}", printable(line));
  return explain_criu_log(*text);
}

void put_varint(std::string& bytes, std::uint32_t value) {
  for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  bytes.push_back(static_cast<char>(value));
}

// CRIU's userns_entry: field 1 lists the users' extents and field 2 the groups', each as first, lower_first and count.
std::string encode_id_maps(const std::vector<IdMapping>& ids) {
  std::string entry;
  for (const std::uint32_t map : {1U, 2U}) {
    for (const IdMapping& id : ids) {
      std::string extent;
      for (const std::uint32_t value : {1U << 3, id.inner, 2U << 3, id.host, 3U << 3, 1U}) put_varint(extent, value);
      put_varint(entry, map << 3 | 2);
      put_varint(entry, extent.size());
      entry += extent;
    }
  }
  return entry;
}

// Images with no user namespace would come back with this machine's own ids, and are refused.
Status replace_id_maps(const std::string& images, const std::vector<IdMapping>& ids) {
  constexpr std::size_t kMagicBytes = 8;
  TRY_ASSIGN(auto names, list_dir(images));
  std::erase_if(names, [](const std::string& name) { return !name.starts_with("userns-"); });
  if (names.size() != 1) return Diagnostic{.cause = "the checkpoint does not have exactly one user namespace"};
  const std::string path = join_path(images, names[0]);
  TRY_ASSIGN(std::string image, read_file(path));
  const std::string entry = encode_id_maps(ids);
  const auto size = static_cast<std::uint32_t>(entry.size());
  image.resize(kMagicBytes);
  image.append(reinterpret_cast<const char*>(&size), sizeof size).append(entry);
  return write_file(path, image, 0600);
}

// CRIU goes on reading them after it has entered the job's user namespace, through a descriptor of their folder.
Status make_readable(const std::string& images) {
  TRY_ASSIGN(const auto names, list_dir(images));
  for (const std::string& name : names) {
    if (::chmod(join_path(images, name).c_str(), 0644) != 0) return system_error("open up the image " + name);
  }
  return ::chmod(images.c_str(), 0755) == 0 ? Status() : system_error("open up " + images);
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
          .parent_death_signal = SIGKILL};
}

Status Criu::dump(const CriuJob& job, pid_t init) const {
  Command dump = command("dump", job);
  dump.argv.insert(dump.argv.end(), {"--tree", std::to_string(init), "--leave-running", "--freeze-cgroup",
                                     job.cgroup->path(), "--ghost-limit", "4000M", "--timeout", "120"});
  for (const ExternalMount& mount : job.mounts) {
    dump.argv.insert(dump.argv.end(), {"--external", fmt::format("mnt[{0}]:{0}", mount.target)});
  }
  return run(dump, job);
}

Result<Child> Criu::restore(const CriuJob& job, const Restore& restore) const {
  TRY(replace_id_maps(job.images, restore.ids));
  TRY(make_readable(job.images));
  Command launch = command("restore", job);
  launch.cgroup = job.cgroup->fd();  // What it restores stays where it was born.
  launch.fds = {{3, restore.new_pipe}};
  launch.argv.insert(launch.argv.end(), {"--root", restore.root, "--restore-detached", "--restore-sibling",
                                         "--inherit-fd", fmt::format("fd[3]:pipe:[{}]", restore.old_pipe)});
  for (const ExternalMount& mount : job.mounts) {
    launch.argv.insert(launch.argv.end(), {"--external", fmt::format("mnt[{}]:{}", mount.target, mount.source)});
  }
  const Status restored = run(launch, job);
  std::optional<Child> init = adopt_only_child();
  TRY(restored);
  if (!init) return Diagnostic{.cause = "CRIU restored no process"};
  return std::move(*init);
}

}  // namespace gleaner::startd
