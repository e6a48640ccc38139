#include "base/cgroup.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/cgroup_controllers.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner {
namespace {

constexpr Duration kTimeToDie = 30s;

// This process's place in the v2 tree, from its root. Stepping aside for the controllers' sake does not change it.
Result<std::string> own_place() {
  TRY_ASSIGN(const std::string text, read_file("/proc/self/cgroup"));
  for (const std::string& line : split(text, "\n")) {
    if (!line.starts_with("0::")) continue;
    const std::string place = line.substr(3);
    return name_of(place) == kDaemonsCgroup ? std::string(parent_of(place)) : place;
  }
  return Diagnostic{.cause = "this process is in no cgroup v2", .code = ENOENT};
}

}  // namespace

Result<Cgroup> Cgroup::own() {
  TRY_ASSIGN(const std::string place, own_place());
  TRY_ASSIGN(const std::string mounts, read_file("/proc/self/mountinfo"));
  for (const std::string& line : split(mounts, "\n")) {
    if (line.find(" - cgroup2 ") == std::string::npos) continue;
    const auto fields = split(line, " ");
    const std::string& top = fields.at(3);  // A container may be shown only a branch of the tree.
    if (is_within(place, top)) return open(normal_path(fields.at(4) + "/" + place.substr(top.size())));
  }
  return Diagnostic{.cause = "cgroup v2 is not mounted", .code = ENOENT};
}

Result<Cgroup> Cgroup::open(const std::string& path) {
  TRY_ASSIGN(Fd dir, open_file(path, O_RDONLY | O_DIRECTORY));
  struct statfs info{};
  if (::fstatfs(dir.get(), &info) != 0 || info.f_type != CGROUP2_SUPER_MAGIC) {
    return Diagnostic{.cause = path + " is not a cgroup v2 folder", .code = ENOTDIR};
  }
  return Cgroup(path, std::move(dir));
}

Result<Cgroup> Cgroup::make_child(std::string_view name) const {
  const std::string path = join_path(path_, name);
  if (::mkdir(path.c_str(), 0755) != 0 && errno != EEXIST) return system_error("make the cgroup " + path);
  return open(path);
}

std::vector<std::string> Cgroup::children() const {
  auto names = list_dir(path_);
  if (!names) return {};
  std::erase_if(*names, [this](const std::string& name) {
    struct stat info{};
    return ::fstatat(fd(), name.c_str(), &info, 0) != 0 || !S_ISDIR(info.st_mode);
  });
  return std::move(*names);
}

Status Cgroup::add(pid_t process) const { return set("cgroup.procs", std::to_string(process)); }

std::vector<pid_t> Cgroup::processes() const {
  std::vector<pid_t> processes;
  const auto text = get("cgroup.procs");
  if (!text) return processes;
  for (const std::string& line : split(*text)) processes.push_back(static_cast<pid_t>(parse_int(line).value_or(0)));
  return processes;
}

Result<CpuTime> Cgroup::cpu_time() const {
  TRY_ASSIGN(const std::string text, get("cpu.stat"));
  const auto words = split(text);
  CpuTime time;
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    const double seconds = static_cast<double>(parse_int(words[i + 1]).value_or(0)) / 1e6;
    if (words[i] == "user_usec") time.user_seconds = seconds;
    if (words[i] == "system_usec") time.system_seconds = seconds;
  }
  return time;
}

Status Cgroup::freeze() const { return set("cgroup.freeze", "1"); }
Status Cgroup::thaw() const { return set("cgroup.freeze", "0"); }
Status Cgroup::kill() const { return set("cgroup.kill", "1"); }
bool Cgroup::wait_until_frozen(Duration limit) const { return wait_for_event("frozen 1", limit); }
bool Cgroup::wait_until_empty(Duration limit) const { return wait_for_event("populated 0", limit); }

Status Cgroup::remove() const {
  if (::rmdir(path_.c_str()) == 0 || errno == ENOENT) return {};
  TRY(kill());
  if (!wait_until_empty(kTimeToDie)) {
    return Diagnostic{.cause = fmt::format("a process in {} does not die", path_), .code = EBUSY};
  }
  for (const std::string& name : children()) {
    if (const auto child = open(join_path(path_, name))) TRY(child->remove());
  }
  if (::rmdir(path_.c_str()) != 0 && errno != ENOENT) return system_error("remove the cgroup " + path_);
  return {};
}

Status Cgroup::set(const char* file, std::string_view value) const {
  const Fd control(::openat(fd(), file, O_WRONLY | O_CLOEXEC));
  if (!control || ::write(control.get(), value.data(), value.size()) < 0) {
    const int code = errno;
    return system_error(fmt::format("write {}/{}", path_, file), code);
  }
  return {};
}

Result<std::string> Cgroup::get(const char* file) const {
  TRY_ASSIGN(const Fd control, open_at(fd(), file, O_RDONLY));
  return read_to_end(control.get(), kMaxWholeFile);
}

bool Cgroup::wait_for_event(std::string_view line, Duration limit) const {
  const Time deadline = BootClock::now() + limit;
  const auto events = open_at(fd(), "cgroup.events", O_RDONLY);
  if (!events) return false;
  // The kernel holds back a notice that comes within 10 ms of the last, so the first looks don't wait for one.
  for (std::chrono::milliseconds pause = 1ms;; pause = std::min(pause * 2, 1000ms)) {
    std::array<char, 256> text;
    const ssize_t size = ::pread(events->get(), text.data(), text.size(), 0);
    if (size < 0) return false;
    if (std::string_view(text.data(), size).find(line) != std::string_view::npos) return true;
    if (BootClock::now() >= deadline) return false;
    pollfd changed{events->get(), POLLPRI, 0};
    ::poll(&changed, 1, static_cast<int>(pause.count()));
  }
}

}  // namespace gleaner
