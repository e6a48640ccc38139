#include "shadow/files/place.h"

#include <fmt/core.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstring>
#include <map>

#include "base/files.h"

namespace gleaner::shadow {
namespace {

constexpr std::int64_t kBillion = 1'000'000'000;

// Device numbers may change at a reboot, so a file system's own id is better where it has one.
std::uint64_t file_system_mark(int dir, const std::string& name, dev_t device) {
  thread_local std::map<dev_t, std::uint64_t> known;
  if (const auto found = known.find(device); found != known.end()) return found->second;
  const Fd file(name.empty() ? -1 : ::openat(dir, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct statfs system{};
  const bool answered = ::fstatfs(name.empty() ? dir : file.get(), &system) == 0;
  std::uint64_t mark = 0;
  std::memcpy(&mark, &system.f_fsid, sizeof mark);
  if (mark == 0) mark = device;
  // Small inode numbers stay readable in the low bits, and the top bit stays clear for programs that use a signed type.
  mark = ((mark * 0x9e3779b97f4a7c15) >> 41) << 40;
  if (answered) known.emplace(device, mark);
  return mark;
}

}  // namespace

std::int64_t to_ns(const timespec& time) {
  constexpr std::int64_t kFurthest = INT64_MAX / kBillion - 1;
  return std::clamp<std::int64_t>(time.tv_sec, -kFurthest, kFurthest) * kBillion + time.tv_nsec;
}

timespec from_ns(std::int64_t ns) {
  const std::int64_t rest = ns % kBillion;
  return {.tv_sec = ns / kBillion - (rest < 0 ? 1 : 0), .tv_nsec = rest < 0 ? rest + kBillion : rest};
}

std::int64_t FileStatus::modified_ns() const { return to_ns(st_mtim); }
std::int64_t FileStatus::changed_ns() const { return to_ns(st_ctim); }

std::string hex_number(std::uint64_t number) { return fmt::format("{:016x}", number); }

std::optional<std::uint64_t> parse_hex_number(std::string_view text) {
  std::uint64_t number = 0;
  if (text.size() != 16 || std::from_chars(text.begin(), text.end(), number, 16).ptr != text.end()) return std::nullopt;
  return number;
}

Result<FileStatus> status_at(int dir, const std::string& name) {
  FileStatus status{};
  if (::fstatat(dir, name.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0) {
    return system_error("look at " + name);
  }
  status.id = status.st_ino ^ file_system_mark(dir, name, status.st_dev);
  return status;
}

Result<Place> Place::find(const std::string& path) {
  TRY_ASSIGN(Fd dir, open_file("/", O_PATH | O_DIRECTORY));
  if (path == "/") return Place(path, std::move(dir), ".");
  if (const std::string_view parent = parent_of(path); parent != "/") {
    auto inner = open_beneath(dir.get(), std::string(parent.substr(1)), O_PATH | O_DIRECTORY);
    if (!inner) return system_error("reach " + path, inner.error().code);
    dir = std::move(*inner);
  }
  return Place(path, std::move(dir), std::string(name_of(path)));
}

Status Place::check(int outcome, std::string_view action) const {
  const int code = errno;
  if (outcome < 0) return system_error(fmt::format("{} {}", action, path_), code);
  return {};
}

Result<Fd> Place::open_folder() const { return open_beneath(dir(), name_, O_PATH | O_DIRECTORY); }

Result<Fd> Place::open_regular(int flags, std::uint64_t id) const {
  // O_NONBLOCK, in case a FIFO has taken the file's place.
  Fd file(::openat(dir(), name(), flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  TRY(check(file.get(), "open"));
  TRY_ASSIGN(const FileStatus opened, status_at(file.get()));
  if (!opened.regular() || opened.id != id) return system_error("open " + path_, ESTALE);
  return file;
}

Status Place::make(mode_t mode, const std::string& target) const {
  const mode_t permissions = mode & 07777;
  if (S_ISLNK(mode)) return check(::symlinkat(target.c_str(), dir(), name()), "make");
  TRY(check(S_ISDIR(mode) ? ::mkdirat(dir(), name(), permissions) : ::mknodat(dir(), name(), mode, 0), "make"));
  // Gives back what our own umask took, unless it was the folder's default ACL that took it.
  if (const auto made = status();
      made && (permissions & ~made->st_mode & 0777) != 0 &&
      ::lgetxattr(std::string(parent_of(path_)).c_str(), "system.posix_acl_default", nullptr, 0) <= 0) {
    (void)set_mode(made->st_mode | permissions);  // Some file systems have no modes to set.
  }
  return {};
}

Status Place::remove(bool folder) const {
  return check(::unlinkat(dir(), name(), folder ? AT_REMOVEDIR : 0), "remove");
}

Status Place::rename_to(const Place& to, bool no_replace) const {
  int outcome = ::renameat2(dir(), name(), to.dir(), to.name(), no_replace ? RENAME_NOREPLACE : 0);
  if (outcome < 0 && errno == EINVAL && no_replace) {  // NFS has no such flag.
    if (to.status()) return system_error("rename " + path_, EEXIST);
    outcome = ::renameat(dir(), name(), to.dir(), to.name());
  }
  return check(outcome, "rename");
}

Status Place::link_to(const Place& to) const { return check(::linkat(dir(), name(), to.dir(), to.name(), 0), "link"); }

Status Place::set_mode(mode_t mode) const {
  TRY_ASSIGN(const Fd file, open_at(dir(), name_, O_PATH | O_NOFOLLOW));
  TRY_ASSIGN(const FileStatus opened, status_at(file.get()));
  if (S_ISLNK(opened.st_mode)) return system_error("change the mode of " + path_, EOPNOTSUPP);
  const std::string by_descriptor = fmt::format("/proc/thread-self/fd/{}", file.get());
  return check(::chmod(by_descriptor.c_str(), mode & 07777), "change the mode of");
}

Status Place::set_times(const timespec& accessed, const timespec& modified) const {
  const std::array times{accessed, modified};
  return check(::utimensat(dir(), name(), times.data(), AT_SYMLINK_NOFOLLOW), "set the times of");
}

}  // namespace gleaner::shadow
