#include "shadow/files/served_tree.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "base/digest.h"
#include "base/files.h"
#include "base/known_digests.h"
#include "base/text.h"

namespace gleaner::shadow {
namespace {

using Info = pb::FileInfo;

constexpr int kPageEntries = 4096;
constexpr std::size_t kPageBytes = std::size_t{1} << 20;
// Larger files outside the system's and the program's trees are data, which a checkpoint should not have to hold.
constexpr std::uint64_t kMaxCachedDataBytes = std::uint64_t{64} << 20;

Status check_path(const std::string& path) {
  if (path.size() >= PATH_MAX) return system_error("use so long a path", ENAMETOOLONG);
  if (!path.starts_with('/') || path.find('\0') != std::string::npos || normal_path(path) != path) {
    return system_error("use a path that is not absolute and normal", EINVAL);
  }
  return {};
}

bool open_to_all(const FileStatus& status) {
  const mode_t needed = status.folder() ? S_IROTH | S_IXOTH : S_IROTH;
  return (status.st_mode & needed) == needed && (status.regular() || status.folder() || S_ISLNK(status.st_mode));
}

bool reachable_by_all(std::string_view path) {
  for (path = parent_of(path); path != "/"; path = parent_of(path)) {
    const auto status = status_at(AT_FDCWD, std::string(path));
    if (!status || !open_to_all(*status)) return false;
  }
  return true;
}

std::string advice(std::string_view path, std::string_view mode) {
  return fmt::format("add to the submit file: submit_host_paths = {}:{}", printable(path), mode);
}

}  // namespace

bool is_cached(const FileStatus& status, Access access) {
  if (!status.regular()) return false;
  const bool may_be_data = access == Info::READ_ONLY || access == Info::WRITABLE;
  return status.size() <= (may_be_data ? kMaxCachedDataBytes : std::uint64_t{pb::FilesRequest::MAX_CACHED_MIB} << 20);
}

Result<Info> info_of(int dir, const std::string& name, const FileStatus& status, Access access) {
  Info info;
  info.set_id(status.id);
  info.set_mode(status.st_mode);
  info.set_links(status.st_nlink);
  info.set_size(status.size());
  info.set_blocks(status.st_blocks);
  info.set_accessed_ns(to_ns(status.st_atim));
  info.set_modified_ns(status.modified_ns());
  info.set_changed_ns(status.changed_ns());
  info.set_access(access);
  if (S_ISLNK(status.st_mode)) {
    TRY_ASSIGN(*info.mutable_target(), link_target_at(dir, name));
  }
  if (access != Info::WRITABLE && is_cached(status, access)) info.set_digest(known_digest(status));
  static const uid_t own_user = ::geteuid();  // Asked once, as a listing would ask for each entry.
  info.set_own_user(status.st_uid == own_user);
  if (info.own_user()) {
    info.set_own_group(true);
  } else if (access != Info::SYSTEM && !S_ISLNK(status.st_mode)) {
    // The workstation checks modes, and knows nothing of groups and ACLs here. So the group's bits say what we may do.
    mode_t allowed = 0;
    for (const int right : {R_OK, W_OK, X_OK}) {
      if (::faccessat(dir, name.c_str(), right, AT_EACCESS) == 0) allowed |= right;
    }
    info.set_own_group((allowed & ~status.st_mode & S_IRWXO) != 0);
    if (info.own_group()) info.set_mode((status.st_mode & ~S_IRWXG) | allowed << 3);
  }
  return info;
}

Info ServedTree::bare_folder(const std::string& path) {
  std::uint64_t id = 0;
  std::memcpy(&id, sha256(path).data(), sizeof id);
  Info info;
  info.set_id(id >> 1);
  // It looks writable so that the job can make an output file there, or learn why it can't make another.
  info.set_mode(S_IFDIR | 0755);
  info.set_own_user(true);
  info.set_own_group(true);
  info.set_links(1);
  return info;
}

// For an entry whose folder the job may list.
std::optional<Access> ServedTree::access_to(const std::string& path, const FileStatus& status) const {
  const auto access = paths_.access(path);
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) return std::nullopt;
  if (access != Info::SYSTEM || open_to_all(status)) return access;
  return paths_.leads_on(path) ? std::optional(Info::BARE) : std::nullopt;
}

Diagnostic ServedTree::not_served(const std::string& path) const {
  Diagnostic problem{.cause = fmt::format("the job looked for {}, which is not served to it", printable(path)),
                     .code = ENOENT};
  // Only for a name in a folder that the job sees, so that a workstation can't search the submit host this way.
  const std::string parent(parent_of(path));
  const auto parent_access = paths_.access(parent);
  if (!parent_access || (parent_access == Info::SYSTEM && !reachable_by_all(path))) return problem;
  if (paths_.worth_a_note(path) && Place::find(path) && ::faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0) {
    problem.remedy = advice(path, "ro") + " (or :rw)";
  }
  return problem;
}

Result<ServedFile> ServedTree::find(const std::string& path, std::uint64_t id) const {
  TRY(check_path(path));
  const auto by_rule = paths_.access(path);
  if (!by_rule) return not_served(path);
  const auto as_bare_folder = [&]() -> Result<ServedFile> {
    TRY_ASSIGN(Place nowhere, Place::find("/"));
    return ServedFile{std::move(nowhere), FileStatus{}, Info::BARE};
  };
  if (by_rule == Info::BARE) return as_bare_folder();
  if (by_rule == Info::SYSTEM && !reachable_by_all(path)) {
    return paths_.leads_on(path) ? as_bare_folder() : not_served(path);
  }
  auto place = Place::find(path);
  const auto status = place ? place->status() : place.error();
  if (id != 0 && (status ? status->id != id : status.error().code == ENOENT)) {
    return system_error("use " + path, ESTALE);
  }
  TRY(status);
  const auto access = access_to(path, *status);
  if (!access) return not_served(path);
  if (access == Info::BARE) return as_bare_folder();
  return ServedFile{std::move(*place), *status, *access};
}

Result<Place> ServedTree::find_writable(const std::string& path) const {
  TRY(check_path(path));
  const auto access = paths_.access(path);
  if (access == Info::WRITABLE) return Place::find(path);
  const bool unserved = !access && paths_.access(parent_of(path)) != Info::SYSTEM;
  Diagnostic problem{.cause = fmt::format("the job tried to write {}, which is {}", printable(path),
                                          unserved ? "not served to it" : "read-only"),
                     .code = unserved ? EACCES : EROFS};
  // Interpreters try to leave compiled files in their installations.
  if ((unserved || access == Info::READ_ONLY) && paths_.worth_a_note(path) &&
      path.find("/__pycache__") == std::string::npos) {
    const bool name_itself = path_exists(path) || !paths_.home_dot_file(path).empty() || parent_of(path) == "/";
    problem.remedy = advice(name_itself ? path : parent_of(path), "rw");
  }
  return problem;
}

Status ServedTree::list(const std::string& path, const std::string& after, pb::FilesReply& reply) {
  TRY_ASSIGN(const ServedFile folder, find(path));
  const bool bare = folder.access == Info::BARE;
  Fd dir;
  if (!bare) {
    TRY_ASSIGN(dir, folder.place.open_folder());
  }
  if (after.empty() || listed_path_ != path) {
    listed_path_.clear();
    listed_names_ = paths_.ways_from(path);
    if (!bare) {
      TRY_ASSIGN(const auto names, list_dir(dir.get()));
      listed_names_.insert(listed_names_.end(), names.begin(), names.end());
      std::ranges::sort(listed_names_);
      listed_names_.erase(std::ranges::unique(listed_names_).begin(), listed_names_.end());
    }
    listed_path_ = path;
  }

  std::size_t bytes = 0;
  for (auto name = std::ranges::upper_bound(listed_names_, after); name != listed_names_.end(); ++name) {
    if (reply.entries_size() == kPageEntries || bytes > kPageBytes) {
      reply.set_more(true);
      return {};
    }
    const std::string child = join_path(path, *name);
    const auto info = [&]() -> Result<Info> {
      if (bare || paths_.access(child) == Info::BARE) {
        TRY_ASSIGN(const ServedFile file, find(child));
        return file.access == Info::BARE ? bare_folder(child)
                                         : info_of(file.place.dir(), *name, file.status, file.access);
      }
      TRY_ASSIGN(const FileStatus status, status_at(dir.get(), *name));
      const auto access = access_to(child, status);
      if (!access) return system_error("serve " + child, ENOENT);
      return access == Info::BARE ? bare_folder(child) : info_of(dir.get(), *name, status, *access);
    }();
    // Workstations keep these folders' listings. A name without its details makes them ask about it each time.
    const bool kept = folder.access == Info::SYSTEM || folder.access == Info::PROGRAM;
    if (!info && (!kept || !paths_.access(child))) continue;
    pb::FilesReply::Entry& entry = *reply.add_entries();
    entry.set_name(*name);
    if (info) *entry.mutable_info() = *info;
    bytes += entry.ByteSizeLong();
  }
  listed_path_.clear();
  listed_names_ = {};
  return {};
}

}  // namespace gleaner::shadow
