// shadow/files/place.h: a name in a folder that was reached without following any symbolic link.
// Nothing here follows a link at the name either, so what a path says is where it leads.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/copy.h"
#include "base/fd.h"

namespace gleaner::shadow {

// For set_times(): leave this one as it is.
inline constexpr timespec kOmit{.tv_nsec = UTIME_OMIT};

struct FileStatus : stat {
  std::uint64_t id = 0;  // The inode number, mixed with a mark of the file system that outlasts a reboot.

  bool regular() const { return S_ISREG(st_mode); }
  bool folder() const { return S_ISDIR(st_mode); }
  std::uint64_t size() const { return st_size; }
  std::int64_t modified_ns() const;
  std::int64_t changed_ns() const;
};

std::int64_t to_ns(const timespec& time);
timespec from_ns(std::int64_t ns);
// Sixteen digits, for names that sort as their numbers do.
std::string hex_number(std::uint64_t number);
std::optional<std::uint64_t> parse_hex_number(std::string_view text);

// Of `name` in `dir`, or with an empty name of `dir` itself.
Result<FileStatus> status_at(int dir, const std::string& name = {});

class Place {
 public:
  // `path` is absolute and normal. Its last part need not exist.
  static Result<Place> find(const std::string& path);

  const std::string& path() const { return path_; }
  int dir() const { return dir_.get(); }
  const char* name() const { return name_.c_str(); }

  Result<FileStatus> status() const { return status_at(dir(), name_); }
  Result<Fd> open_folder() const;
  // Fails with ESTALE unless it is a regular file with this id.
  Result<Fd> open_regular(int flags, std::uint64_t id) const;
  // A file, folder, symbolic link, FIFO or socket, with these permissions whatever the umask.
  Status make(mode_t mode, const std::string& target) const;
  Status remove(bool folder) const;
  Status rename_to(const Place& to, bool no_replace) const;
  Status link_to(const Place& to) const;
  Status set_mode(mode_t mode) const;
  Status set_times(const timespec& accessed, const timespec& modified) const;

 private:
  Place(std::string path, Fd dir, std::string name)
      : path_(std::move(path)), dir_(std::move(dir)), name_(std::move(name)) {}
  Status check(int outcome, std::string_view action) const;

  std::string path_;
  Fd dir_;
  std::string name_;
};

}  // namespace gleaner::shadow
