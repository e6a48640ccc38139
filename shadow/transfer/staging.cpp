#include "shadow/transfer/staging.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner::shadow {
namespace {

// Past this many names, one sync of the file system costs less than one for each file.
constexpr std::size_t kMaxSingleSyncs = 256;

Result<Fd> enter_folders(const std::string& dir, std::string_view path) {
  TRY_ASSIGN(Fd folder, open_file(dir, O_PATH | O_DIRECTORY));
  for (const std::string& name : split(path, "/")) {
    if (name == ".") continue;
    if (::mkdirat(folder.get(), name.c_str(), 0777) != 0 && errno != EEXIST) return system_error("make " + name);
    TRY_ASSIGN(folder, open_beneath(folder.get(), name, O_RDONLY | O_DIRECTORY));
  }
  return folder;
}

Result<Fd> open_part(int folder, const std::string& name, std::uint64_t offset) {
  if (offset == 0) {
    ::unlinkat(folder, name.c_str(), 0);
    return open_beneath(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
  }
  auto file = open_beneath(folder, name, O_WRONLY | O_NONBLOCK);
  // A repeated last part finds the file with its final mode.
  if (!file && file.error().code == EACCES && ::fchmodat(folder, name.c_str(), 0600, AT_SYMLINK_NOFOLLOW) == 0) {
    file = open_beneath(folder, name, O_WRONLY | O_NONBLOCK);
  }
  if (!file && file.error().code != ENOENT) return file;
  struct stat info{};
  if (!file || ::fstat(file->get(), &info) != 0 || static_cast<std::uint64_t>(info.st_size) < offset) {
    return system_error("find the first part of " + name, ESTALE);
  }
  return file;
}

Status write_part(int folder, const std::string& name, const pb::Piece& piece, bool keep_time) {
  TRY_ASSIGN(const Fd file, open_part(folder, name, piece.offset()));
  TRY(write_all_at(file.get(), piece.data(), piece.offset()));
  // Start the disk now, so that the sync at the end finds little to do.
  ::sync_file_range(file.get(), static_cast<off_t>(piece.offset()), 0, SYNC_FILE_RANGE_WRITE);
  if (!piece.last()) return {};
  // Some file systems have no modes or times, and the content matters more.
  ::fchmod(file.get(), (piece.mode() & 0777) | S_IRUSR);
  if (keep_time) {
    const timespec time{piece.modified_ns() / 1'000'000'000, piece.modified_ns() % 1'000'000'000};
    ::futimens(file.get(), std::array{time, time}.data());
  }
  return {};
}

// False once `budget` is spent.
Result<bool> sync_each(const std::string& path, std::size_t& budget) {
  if (budget-- == 0) return false;
  TRY_ASSIGN(const Fd fd, open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat info{};
  if (::fstat(fd.get(), &info) == 0 && S_ISDIR(info.st_mode)) {
    TRY_ASSIGN(const auto names, list_dir(fd.get()));
    if (names.size() > budget) return false;
    for (const std::string& name : names) {
      TRY_ASSIGN(const bool whole, sync_each(join_path(path, name), budget));
      if (!whole) return false;
    }
  }
  if (::fsync(fd.get()) != 0 && errno != EINVAL) return system_error("sync " + path);
  return true;
}

}  // namespace

Status write_piece(const std::string& dir, const std::string& path, const pb::Piece& piece, bool keep_time) {
  TRY_ASSIGN(const Fd folder, enter_folders(dir, piece.folder() ? std::string_view(path) : parent_of(path)));
  if (piece.folder()) {
    // A set-group-id bit that the folder inherited here stays.
    struct stat info{};
    ::fstat(folder.get(), &info);
    ::fchmod(folder.get(), (piece.mode() & 0777) | S_IRWXU | (info.st_mode & S_ISGID));
    return {};
  }
  const std::string name(name_of(path));
  Status written = write_part(folder.get(), name, piece, keep_time);
  if (!written) ::unlinkat(folder.get(), name.c_str(), 0);
  return written;
}

Status sync_tree(const std::string& path) {
  std::size_t budget = kMaxSingleSyncs;
  TRY_ASSIGN(const bool whole, sync_each(path, budget));
  return whole ? Status() : sync_file_system(path);
}

Status sync_file_system(const std::string& path) {
  TRY_ASSIGN(const Fd fd, open_file(path, O_RDONLY | O_DIRECTORY));
  if (::syncfs(fd.get()) != 0) return system_error("sync " + path);
  return {};
}

Status make_dirs_durably(const std::string& path, mode_t mode) {
  if (path_exists(path)) return {};
  const std::string parent(parent_of(path));
  if (parent != path) TRY(make_dirs_durably(parent, mode));
  TRY(make_dirs(path, mode));
  return sync_dir(parent);
}

}  // namespace gleaner::shadow
