#include "base/files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/fd.h"
#include "base/text.h"

namespace gleaner {

std::string join_path(std::string_view dir, std::string_view path) {
  if (path.starts_with('/') || dir.empty()) return std::string(path);
  std::string joined(dir);
  if (!joined.ends_with('/')) joined += '/';
  return joined.append(path);
}

std::string normal_path(std::string_view path) {
  const bool absolute = path.starts_with('/');
  std::vector<std::string> parts;
  for (std::string& part : split(path, "/")) {
    if (part == ".." && !parts.empty() && parts.back() != "..") {
      parts.pop_back();
    } else if (part != "." && !(part == ".." && absolute)) {
      parts.push_back(std::move(part));
    }
  }
  const std::string joined = join(parts, "/");
  if (absolute) return "/" + joined;
  return joined.empty() ? "." : joined;
}

std::string_view parent_of(std::string_view path) {
  const auto slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return path.substr(0, std::max<std::size_t>(slash, 1));
}

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_within(std::string_view path, std::string_view dir) {
  return path.starts_with(dir) && (path.size() == dir.size() || dir == "/" || path[dir.size()] == '/');
}

bool is_path_beneath(std::string_view path) {
  return path.size() < PATH_MAX && path.find('\0') == std::string_view::npos && !path.starts_with('/') && path != "." &&
         !is_within(path, "..") && normal_path(path) == path;
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  return ::realpath(path.c_str(), buffer.data()) != nullptr ? buffer.data() : path;
}

bool is_nearly_full(const std::string& path, bool for_root) {
  constexpr std::uint64_t kLeastRoom = std::uint64_t{1} << 20;
  struct statvfs disk{};
  return ::statvfs(path.c_str(), &disk) == 0 && disk.f_blocks > 0 &&
         (for_root ? disk.f_bfree : disk.f_bavail) * disk.f_frsize < kLeastRoom;
}

Result<std::string> path_of(int fd) {
  std::array<char, PATH_MAX> buffer;
  const ssize_t size = ::readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), buffer.data(), buffer.size());
  if (size < 0) return system_error("find the path of an open file");
  return std::string(buffer.data(), size);
}

Result<std::string> current_dir() {
  std::array<char, PATH_MAX> buffer;
  if (::getcwd(buffer.data(), buffer.size()) == nullptr) return system_error("find the current folder");
  return std::string(buffer.data());
}

std::string program_dir() {
  std::array<char, PATH_MAX> buffer;
  const ssize_t size = ::readlink("/proc/self/exe", buffer.data(), buffer.size());
  return std::string(parent_of({buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}));
}

bool path_exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

Result<std::string> read_file(const std::string& path, std::size_t limit) {
  TRY_ASSIGN(const Fd fd, open_file(path, O_RDONLY));
  auto content = read_to_end(fd.get(), limit);
  if (!content) return system_error("read " + path, content.error().code);
  return content;
}

Status write_file(const std::string& path, std::string_view content, mode_t mode) {
  TRY_ASSIGN(const Fd fd, open_file(path, O_WRONLY | O_CREAT | O_TRUNC, mode));
  if (auto written = write_all(fd.get(), content); !written) return system_error("write " + path, written.error().code);
  return {};
}

Status replace_file_durably(const std::string& path, std::string_view content, mode_t mode) {
  std::string staged = path + ".XXXXXX";
  const Fd fd(::mkostemp(staged.data(), O_CLOEXEC));
  if (!fd) return system_error("write " + path);
  if (!write_all(fd.get(), content) || ::fchmod(fd.get(), mode) != 0 || ::fdatasync(fd.get()) != 0 ||
      ::rename(staged.c_str(), path.c_str()) != 0) {
    const int code = errno;
    ::unlink(staged.c_str());
    return system_error("write " + path, code);
  }
  return sync_dir(std::string(parent_of(path)));
}

Status sync_dir(const std::string& path) {
  TRY_ASSIGN(const Fd dir, open_file(path, O_RDONLY | O_DIRECTORY));
  // EINVAL: this file system has no way to sync a folder.
  if (::fsync(dir.get()) != 0 && errno != EINVAL) return system_error("sync " + path);
  return {};
}

Status make_dirs(const std::string& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return {};
  const std::string parent(parent_of(path));
  if (errno == ENOENT && parent != path) {
    TRY(make_dirs(parent, mode));
    if (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return {};
  }
  return system_error("make the folder " + path);
}

Result<std::string> make_temp_dir(const std::string& prefix) {
  std::string path = prefix + "XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) return system_error("make a folder in " + std::string(parent_of(prefix)));
  return path;
}

Result<std::vector<std::string>> list_dir(const std::string& path) {
  TRY_ASSIGN(const Fd dir, open_file(path, O_PATH | O_DIRECTORY));
  auto names = list_dir(dir.get());
  if (!names) return system_error("list " + path, names.error().code);
  return names;
}

Result<std::vector<std::string>> list_dir(int dir) {
  TRY_ASSIGN(const Fd reader, open_at(dir, ".", O_RDONLY | O_DIRECTORY));
  std::vector<std::string> names;
  alignas(dirent64) std::array<char, 16384> buffer;
  while (const ssize_t size = ::getdents64(reader.get(), buffer.data(), buffer.size())) {
    if (size < 0) return system_error("list a folder");
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      at += entry->d_reclen;
    }
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace gleaner
