// Removes a tree with two descriptors and no recursion: deep folders are moved up to the top and emptied there.
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "base/fd.h"
#include "base/files.h"

namespace gleaner {
namespace {

// Opens a folder and lets us change it. `resolve` says which paths to refuse.
Result<Fd> enter(int parent, const std::string& name, std::uint64_t resolve) {
  open_how how{.flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, .resolve = resolve};
  Fd dir(static_cast<int>(::syscall(SYS_openat2, parent, name.c_str(), &how, sizeof how)));
  if (!dir) return system_error("open " + name);
  if (::faccessat(dir.get(), ".", R_OK | W_OK | X_OK, AT_EACCESS) != 0) {
    ::chmod(("/proc/self/fd/" + std::to_string(dir.get())).c_str(), 0700);
  }
  return dir;
}

// Removes a file or an empty folder. False if it is a folder with something in it.
Result<bool> remove_entry(int dir, const std::string& name) {
  if (::unlinkat(dir, name.c_str(), 0) == 0 || errno == ENOENT) return true;
  if (errno == EISDIR && ::unlinkat(dir, name.c_str(), AT_REMOVEDIR) == 0) return true;
  if (errno == ENOTEMPTY || errno == EEXIST) return false;
  return system_error("remove " + name);
}

// Empties the folder `name` in `top`, moving its own full folders into `top` and adding them to `waiting`.
Status empty_into(int top, const std::string& name, std::vector<std::string>& waiting, std::uint64_t& moves) {
  TRY_ASSIGN(const Fd dir, enter(top, name, RESOLVE_NO_XDEV));
  TRY_ASSIGN(const auto children, list_dir(dir.get()));
  for (const std::string& child : children) {
    TRY_ASSIGN(const bool removed, remove_entry(dir.get(), child));
    if (removed) continue;
    TRY(enter(dir.get(), child, RESOLVE_NO_XDEV));  // Moving a folder needs the right to write in it.
    std::string moved;
    do {
      moved = ".removing-" + std::to_string(++moves);
    } while (::faccessat(top, moved.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0);
    if (::renameat(dir.get(), child.c_str(), top, moved.c_str()) != 0) return system_error("remove " + child);
    waiting.push_back(std::move(moved));
  }
  return {};
}

Status remove_content(const std::string& path) {
  TRY_ASSIGN(const Fd top, enter(AT_FDCWD, path, 0));
  TRY_ASSIGN(auto waiting, list_dir(top.get()));
  std::uint64_t moves = 0;
  while (!waiting.empty()) {
    const std::string name = std::move(waiting.back());
    waiting.pop_back();
    TRY_ASSIGN(const bool removed, remove_entry(top.get(), name));
    if (removed) continue;
    TRY(empty_into(top.get(), name, waiting, moves));
    if (::unlinkat(top.get(), name.c_str(), AT_REMOVEDIR) != 0) return system_error("remove " + name);
  }
  return {};
}

}  // namespace

Status remove_tree(const std::string& path) {
  TRY_ASSIGN(const bool removed, remove_entry(AT_FDCWD, path));
  if (removed) return {};
  if (const Status emptied = remove_content(path); !emptied) {
    Diagnostic problem = emptied.error();
    problem.file = path;
    return problem;
  }
  if (::rmdir(path.c_str()) != 0) return system_error("remove " + path);
  return {};
}

}  // namespace gleaner
