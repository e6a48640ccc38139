#include "master/mirror.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/copy.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner::master {
namespace {

using Stat = struct stat;

std::optional<Stat> look_at(int dir, const std::string& name) {
  Stat info{};
  if (::fstatat(dir, name.c_str(), &info, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0) return std::nullopt;
  return info;
}

bool looks_the_same(const Stat& a, const Stat& b) {
  return a.st_size == b.st_size && a.st_mtim.tv_sec == b.st_mtim.tv_sec && a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

// It was removed, or replaced by something of another kind, since it was listed.
bool has_gone(const Diagnostic& problem) {
  return problem.code == ENOENT || problem.code == ELOOP || problem.code == ENOTDIR || problem.code == EINVAL;
}

Status copy_attributes(const Stat& original, const std::string& copy) {
  const std::array<timespec, 2> times{original.st_atim, original.st_mtim};
  if ((!S_ISLNK(original.st_mode) && ::chmod(copy.c_str(), original.st_mode & 01777) != 0) ||
      ::utimensat(AT_FDCWD, copy.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0 ||
      (::geteuid() == 0 && ::lchown(copy.c_str(), original.st_uid, original.st_gid) != 0)) {
    return system_error("set the owner and mode of " + printable(copy));
  }
  return {};
}

class Mirror {
 public:
  bool names_changed() const { return names_changed_; }

  Status copy_folder(const Fd& from, const std::string& to, const Exempt& exempt, int depth) {
    if (depth > kMaxMirrorDepth) {
      return Diagnostic{.cause = fmt::format("its folders are over {} deep", kMaxMirrorDepth), .code = ENAMETOOLONG};
    }
    TRY(make_dirs(to, 0700));
    TRY_ASSIGN(std::vector<std::string> names, list_dir(from.get()));
    if (exempt) std::erase_if(names, exempt);
    TRY_ASSIGN(const std::vector<std::string> copied, list_dir(to));
    for (const std::string& name : copied) {
      if (!std::ranges::binary_search(names, name) && !(exempt && exempt(name))) TRY(drop(join_path(to, name)));
    }
    for (const std::string& name : names) {
      const Status done = copy_entry(from, name, join_path(to, name), depth);
      if (!done) TRY(has_gone(done.error()) ? drop(join_path(to, name)) : done);
    }
    return copy_attributes(look_at(from.get(), "").value(), to);
  }

 private:
  Status drop(const std::string& copy) {
    names_changed_ = true;
    return remove_tree(copy);
  }

  Status copy_entry(const Fd& dir, const std::string& name, const std::string& to, int depth) {
    const std::optional<Stat> original = look_at(dir.get(), name);
    if (!original) return system_error("copy " + printable(name));
    const mode_t kind = original->st_mode & S_IFMT;
    if (kind != S_IFDIR && kind != S_IFREG && kind != S_IFLNK) return {};
    std::optional<Stat> copy = look_at(AT_FDCWD, to);
    if (!copy || (copy->st_mode & S_IFMT) != kind) {
      TRY(drop(to));
      copy.reset();
    }
    if (kind == S_IFDIR) {
      TRY_ASSIGN(const Fd inner, open_at(dir.get(), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
      return copy_folder(inner, to, nullptr, depth + 1);
    }
    if (copy && looks_the_same(*original, *copy)) return {};
    TRY(remove_tree(to));
    if (kind == S_IFREG) return copy_file(dir, name, to);
    TRY_ASSIGN(const std::string target, link_target_at(dir.get(), name));
    if (::symlink(target.c_str(), to.c_str()) != 0) return system_error("make " + printable(to));
    return copy_attributes(*original, to);
  }

  static Status copy_file(const Fd& dir, const std::string& name, const std::string& to) {
    TRY_ASSIGN(const Fd from, open_at(dir.get(), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
    const Stat original = look_at(from.get(), "").value();  // Of what was opened, so that it keeps its own owner.
    if (!S_ISREG(original.st_mode)) return system_error("copy " + printable(name), EINVAL);
    TRY_ASSIGN(const Fd copy, open_file(to, O_WRONLY | O_CREAT | O_EXCL, 0600));
    if (const Status copied = copy_content(from.get(), copy.get()); !copied) {
      return system_error("write " + printable(to), copied.error().code);
    }
    return copy_attributes(original, to);
  }

  bool names_changed_ = false;
};

}  // namespace

Result<bool> mirror(const std::string& from, const std::string& to, const Exempt& exempt) {
  TRY_ASSIGN(const Fd top, open_file(from, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  Mirror pass;
  TRY(pass.copy_folder(top, to, exempt, 0));
  return pass.names_changed();
}

}  // namespace gleaner::master
