// The part of FileSystem that begins a run and takes its snapshots.
#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "startd/redirect/file_system.h"

namespace gleaner::startd {
namespace {

using Request = pb::FilesRequest;
using Reply = pb::FilesReply;

constexpr std::uint32_t kSnapshotVersion = 1;

Diagnostic conflict(const std::string& cause, const Reply& begun) {
  return {.cause = printable(cause), .remedy = printable(begun.conflict_remedy()), .code = kFileConflictCode};
}

bool is_tmp_entry(const std::string& path) {
  return normal_path(path) == path && path.find('\0') == std::string::npos &&
         (path == "/tmp" || parent_of(path) == "/tmp");
}

}  // namespace

Result<std::vector<std::string>> FileSystem::begin() {
  pb::FilesSnapshot snapshot;
  if (const auto& resume = options_.resume) {
    if (!snapshot.ParseFromString(resume->state) || snapshot.version() != kSnapshotVersion ||
        snapshot.epoch() != resume->epoch) {
      return Diagnostic{.cause = "the checkpoint's list of open files is damaged, or a newer Gleaner wrote it",
                        .code = EPROTO};
    }
  }
  Request request;
  request.mutable_begin()->set_epoch(snapshot.epoch());
  TRY_ASSIGN(const Reply begun, link_.ask(request));
  if (!begun.conflict().empty()) return conflict(begun.conflict(), begun);
  if (!std::ranges::all_of(begun.under_tmp(), is_tmp_entry)) return system_error("understand the shadow", EPROTO);
  for (const auto& file : snapshot.open_files()) TRY(restore(file, begun));
  return std::vector(begun.under_tmp().begin(), begun.under_tmp().end());
}

Status FileSystem::restore(const pb::FilesSnapshot::OpenFile& file, const Reply& begun) {
  const pb::FileInfo& then = file.info();
  Request request;
  request.set_path(file.path());
  request.mutable_stat()->set_digest(!then.digest().empty());
  Reply reply;
  if (then.digest().empty() || then.access() == pb::FileInfo::WRITABLE) {
    TRY_ASSIGN(reply, link_.ask(request));
  }
  if (!then.digest().empty() && then.digest() != reply.info().digest()) {
    pb::FileInfo& pinned = restored_pins_[file.path()] = then;
    if (then.access() == pb::FileInfo::WRITABLE) pinned.set_access(pb::FileInfo::READ_ONLY);
    // Whatever has taken its place, or its id, must not pass for it.
    pinned.set_id(file.inode_number() | std::uint64_t{1} << 63);
    restored_looks_[pinned.id()] = {.inode_number = file.inode_number()};
    restored_inode_numbers_.insert(file.inode_number());
    for (auto folder = parent_of(file.path()); folder.size() > 1; folder = parent_of(folder)) {
      restored_folders_.emplace(folder);
    }
    return {};
  }
  if (reply.error() == ENOENT && file.append_only()) {
    request.mutable_make()->set_mode(then.mode());
    TRY_ASSIGN(reply, link_.ask(request));
    link_.note(fmt::format("{} was gone, so the job appends to a new one", printable(file.path())));
  }
  // CRIU would refuse too, but could not say why.
  const pb::FileInfo& now = reply.info();
  const bool replaced = then.digest().empty() && now.id() != then.id() && now.modified_ns() != then.modified_ns();
  if (reply.error() != 0 || (!file.append_only() && (replaced || now.size() != then.size()))) {
    const std::string cause = fmt::format("someone else {} {}, which the job has open",
                                          reply.error() != 0 ? "removed" : "changed", file.path());
    if (reply.error() == 0 && now.size() == then.size()) {
      if (!begun.accept_changes()) return conflict(cause, begun);
    } else {
      return Diagnostic{.cause = printable(cause),
                        .remedy = fmt::format("put it back, with its {} bytes, and release the job", then.size()),
                        .code = kFileConflictCode};
    }
  }
  Looks& looks = restored_looks_[now.id()];
  looks = {.inode_number = file.inode_number(), .mode = then.mode(), .paths = {file.path()}};
  looks.paths.insert(looks.paths.end(), file.other_paths().begin(), file.other_paths().end());
  restored_inode_numbers_.insert(file.inode_number());
  return {};
}

std::vector<std::string> FileSystem::mappable_paths() const {
  std::vector<std::string> paths;
  for (const auto& [id, node] : nodes_.all()) {
    if (auto path = node.mappable_opens > 0 ? nodes_.path(node) : std::nullopt) paths.push_back(std::move(*path));
  }
  return paths;
}

std::set<std::string> FileSystem::known_paths(const Node& node) const {
  std::set<std::string> paths;
  if (const auto looks = restored_looks_.find(node.info.id()); looks != restored_looks_.end()) {
    paths.insert(looks->second.paths.begin(), looks->second.paths.end());
  }
  for (const Node::Name& name : node.names) {
    if (auto path = nodes_.path(name)) paths.insert(std::move(*path));
  }
  return paths;
}

Result<FileSnapshot> FileSystem::snapshot() {
  TRY(link_.check_writes());
  pb::FilesSnapshot snapshot;
  snapshot.set_version(kSnapshotVersion);
  Request request;
  Request::StartEpoch& start = *request.mutable_start_epoch();
  for (const auto& [id, node] : nodes_.all()) {
    if (node.opens == 0 || node.removed) continue;
    // Its oldest name. A newer one may be CRIU's, for a file that was opened under a name that has gone.
    const auto path = node.names.empty() ? std::nullopt : nodes_.path(node.names.front());
    const auto entry = status(id);
    if (!path || !entry) {
      return Diagnostic{.cause = fmt::format("someone has moved or replaced {}, which the job has open",
                                             path ? printable(*path) : "a file"),
                        .remedy = "name files that change under a running job in submit_host_paths, with :ro",
                        .code = ESTALE};
    }
    pb::FilesSnapshot::OpenFile& file = *snapshot.add_open_files();
    file.set_path(*path);
    if (node.info.links() > 1) {
      for (const std::string& other : known_paths(node)) {
        if (other != *path) file.add_other_paths(other);
      }
    }
    *file.mutable_info() = node.info;
    file.mutable_info()->set_mode(entry->status.st_mode);
    file.set_inode_number(entry->status.st_ino);
    file.set_append_only(node.appending_opens == node.opens);
    if (node.pinned) {
      Request::Pinned& pinned = *start.add_pinned();
      pinned.set_path(*path);
      pinned.set_digest(node.info.digest());
    } else {
      file.mutable_info()->clear_digest();
    }
  }
  TRY_ASSIGN(Reply reply, link_.ask(request));
  if (reply.epoch() == 0) {
    for (const std::string& digest : reply.missing_digests()) TRY(upload(digest));
    TRY_ASSIGN(reply, link_.ask(request));
  }
  if (reply.epoch() == 0) return system_error("store the job's read-only files on the submit host", EPROTO);
  snapshot.set_epoch(reply.epoch());
  return FileSnapshot{.epoch = reply.epoch(), .state = snapshot.SerializeAsString()};
}

// The submit host no longer has this content, so it gets this machine's copy.
Status FileSystem::upload(const std::string& digest) {
  const auto holder = std::ranges::find_if(nodes_.all(), [&](const auto& entry) {
    return entry.second.pinned && entry.second.local && entry.second.info.digest() == digest;
  });
  if (holder == nodes_.all().end()) {
    return Diagnostic{.cause =
                          "a read-only file that the job has open has changed, and this machine had no room to "
                          "keep its own copy",
                      .code = ESTALE};
  }
  Request request;
  Request::Upload& upload = *request.mutable_upload();
  upload.set_digest(digest);
  for (std::uint64_t offset = 0; !upload.last(); offset += Request::MAX_DATA_BYTES) {
    TRY_ASSIGN(*upload.mutable_data(), read_at(holder->second.local.get(), Request::MAX_DATA_BYTES, offset));
    upload.set_offset(offset);
    upload.set_last(upload.data().size() < Request::MAX_DATA_BYTES);
    TRY(link_.ask(request));
  }
  return {};
}

}  // namespace gleaner::startd
