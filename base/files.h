// base/files.h: paths, whole files and folders. Paths are plain strings of bytes, as the kernel takes them.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gleaner {

inline constexpr std::size_t kMaxWholeFile = std::size_t{256} << 20;

// `path` if it is absolute, and otherwise `dir`/`path`.
std::string join_path(std::string_view dir, std::string_view path);
// Drops ".", ".." and doubled or trailing slashes, without looking at the disk.
std::string normal_path(std::string_view path);
std::string_view parent_of(std::string_view path);  // "." for a bare name.
std::string_view name_of(std::string_view path);
// Whether `path` is `dir` or lies under it. Both must be normal.
bool is_within(std::string_view path, std::string_view dir);
// Whether it is normal, relative, free of NULs and not ".", and does not climb: a name under some folder.
bool is_path_beneath(std::string_view path);
// With no link in the way. A path that leads nowhere is given back as it is.
std::string real_path(const std::string& path);
// Where an open file really is, with no link in the way.
Result<std::string> path_of(int fd);
Result<std::string> current_dir();
// The folder that holds the running program.
std::string program_dir();

bool path_exists(const std::string& path);
// Whether the disk that holds `path` has under a mebibyte left for an ordinary user, or else for root.
bool is_nearly_full(const std::string& path, bool for_root = false);
Result<std::string> read_file(const std::string& path, std::size_t limit = kMaxWholeFile);
Status write_file(const std::string& path, std::string_view content, mode_t mode = 0644);
// After a crash the file holds the old content or the new, whole.
Status replace_file_durably(const std::string& path, std::string_view content, mode_t mode = 0644);
Status sync_dir(const std::string& path);

Status make_dirs(const std::string& path, mode_t mode = 0755);
// A new folder of mode 0700, named `prefix` and some random letters.
Result<std::string> make_temp_dir(const std::string& prefix);
// The names in a folder, in byte order, without "." and "..".
Result<std::vector<std::string>> list_dir(const std::string& path);
Result<std::vector<std::string>> list_dir(int dir);
// Safe on a tree that a job made: follows no link, enters no other mount, and copes with any depth or mode.
// A missing path is a success.
Status remove_tree(const std::string& path);

}  // namespace gleaner
