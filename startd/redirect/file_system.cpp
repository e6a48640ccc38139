#include "startd/redirect/file_system.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"

namespace gleaner::startd {
namespace {

using Info = pb::FileInfo;
using Request = pb::FilesRequest;
using Reply = pb::FilesReply;

// How long the kernel may believe what it was told.
constexpr double kChangingSeconds = 1, kUnchangingSeconds = 86400;
// An open that follows its lookup this closely need not ask the shadow again.
constexpr Duration kJustLookedUp = 20ms;
constexpr std::size_t kMaxLocalFiles = 2048;  // Each is one of the startd's descriptors.
constexpr std::int64_t kBillion = 1'000'000'000;

Diagnostic failure(int code) { return {.code = code}; }

timespec to_timespec(std::int64_t ns) {
  const std::int64_t rest = ns % kBillion;
  return {.tv_sec = ns / kBillion - (rest < 0 ? 1 : 0), .tv_nsec = rest < 0 ? rest + kBillion : rest};
}

bool only_appends(int flags) { return (flags & O_ACCMODE) == O_WRONLY && (flags & O_APPEND) != 0; }

// Libraries and scripts in the job's own folder, which the submitter may well rebuild or edit while it runs.
bool is_code(const Node& node) {
  if (node.names.empty()) return false;
  const std::string& name = node.names.back().second;
  return (node.info.mode() & 0111) != 0 || name.ends_with(".so") || name.find(".so.") != std::string::npos ||
         name.ends_with(".jar") || name.ends_with(".sh");
}

// The sandbox mounts on these as root, so no shadow may make them anything but folders.
bool is_mount_point(const std::string& path) {
  return path == "/proc" || path == "/sys" || path == "/dev" || path == "/tmp";
}

bool is_same_version(const Info& a, const Info& b) {
  return a.size() == b.size() && a.modified_ns() == b.modified_ns();
}

}  // namespace

Result<Node*> FileSystem::node_of(NodeId id) {
  Node* node = nodes_.find(id);
  if (node == nullptr) return failure(ESTALE);
  return node;
}

Result<Request> FileSystem::request_for(const Node& node) const {
  auto path = nodes_.path(node);
  if (!path) return failure(node.removed ? ENOENT : ESTALE);
  Request request;
  request.set_path(std::move(*path));
  if (!S_ISDIR(node.info.mode())) request.set_id(node.info.id());
  return request;
}

Result<Request> FileSystem::request_for(const Node::Name& name) {
  TRY(node_of(name.first));
  if (name.second.size() > NAME_MAX) return failure(ENAMETOOLONG);
  auto path = nodes_.path(name);
  if (!path) return failure(ENOENT);
  Request request;
  request.set_path(std::move(*path));
  return request;
}

std::uint64_t FileSystem::inode_number(const Info& info) const {
  if (const auto looks = restored_looks_.find(info.id()); looks != restored_looks_.end()) {
    return looks->second.inode_number;
  }
  if (info.access() != Info::WRITABLE) {
    // An upgrade may reuse the id of a file that is still pinned, and the dynamic linker would take them for one.
    const auto version = static_cast<std::uint64_t>(info.modified_ns()) * 0x9e3779b97f4a7c15;
    return S_ISREG(info.mode()) ? info.id() ^ (version >> 33 << 32) : info.id();
  }
  std::uint64_t number = info.id();
  while (restored_inode_numbers_.contains(number)) number += std::uint64_t{1} << 39;
  return number;
}

FileSystem::Entry FileSystem::entry_of(const Node& node) const {
  const Info& info = node.info;
  Entry entry{.node = node.id};
  struct stat& status = entry.status;
  status.st_size = static_cast<off_t>(std::min<std::uint64_t>(info.size(), INT64_MAX));
  status.st_blocks = static_cast<blkcnt_t>(info.blocks());
  status.st_atim = to_timespec(info.accessed_ns());
  status.st_mtim = to_timespec(info.modified_ns());
  status.st_ctim = to_timespec(info.changed_ns());
  if (node.removed && node.local && !node.pinned) ::fstat(node.local.get(), &status);
  status.st_ino = node.removed ? node.removal : inode_number(info);
  status.st_mode = info.mode();
  if (const auto looks = restored_looks_.find(info.id()); looks != restored_looks_.end()) {
    status.st_mode = looks->second.mode.value_or(status.st_mode);
  }
  status.st_nlink = node.removed ? 0 : std::max(info.links(), 1U);
  status.st_uid = info.own_user() ? options_.job_uid : options_.root_uid;
  status.st_gid = info.own_group() ? options_.job_gid : options_.root_gid;
  status.st_blksize = 64 << 10;  // So that buffered output takes fewer requests.
  const bool lasting = info.access() != Info::WRITABLE && (node.pinned || info.access() != Info::READ_ONLY);
  entry.seconds = lasting ? kUnchangingSeconds : kChangingSeconds;
  return entry;
}

// A folder or, with a target, a symbolic link.
FileSystem::Entry FileSystem::stand_in(const Node::Name& name, const std::string& path, const std::string& target) {
  Info info;
  info.set_id(std::hash<std::string>()(path) >> 1);
  info.set_mode(target.empty() ? S_IFDIR | 0755 : S_IFLNK | 0777);
  info.set_target(target);
  info.set_size(target.size());
  Node& node = nodes_.bind(name, info);
  node.pinned = true;
  return entry_of(node);
}

Result<FileSystem::Entry> FileSystem::look_up(const Node::Name& name) {
  TRY_ASSIGN(const Request request, request_for(name));
  const std::string& path = request.path();
  if (Node* known = nodes_.child(name.first, name.second); known != nullptr && known->pinned) {
    ++known->references;
    return entry_of(*known);
  }
  if (const auto pin = restored_pins_.find(path); pin != restored_pins_.end()) {
    Node& node = nodes_.bind(name, pin->second);
    node.pinned = true;
    return entry_of(node);
  }
  bool lasting = false;
  auto found = listings_.look_up(path, nodes_.find(name.first)->info, lasting);
  // An upgrade may have taken away the folder of a pinned file.
  if ((restored_folders_.contains(path) || is_mount_point(path)) && !(found && *found && S_ISDIR((*found)->mode()))) {
    return stand_in(name, path);
  }
  TRY(found);
  if (*found) return entry_of(nodes_.bind(name, **found));
  if (path == "/var/tmp") return stand_in(name, path, "/tmp");
  nodes_.unbind(name);
  return Entry{.seconds = lasting ? kUnchangingSeconds : kChangingSeconds};
}

Status FileSystem::refresh(Node& node) {
  if (node.removed || node.pinned || is_unchanging(node.info)) return {};
  TRY_ASSIGN(Request request, request_for(node));
  request.mutable_stat();
  TRY_ASSIGN(const Reply reply, link_.call(request));
  if ((reply.info().mode() & S_IFMT) != (node.info.mode() & S_IFMT)) return failure(ESTALE);
  node.info = reply.info();
  node.info_time = BootClock::now();
  return {};
}

Result<FileSystem::Entry> FileSystem::status(NodeId id) {
  TRY_ASSIGN(Node* const node, node_of(id));
  TRY(refresh(*node));
  return entry_of(*node);
}

Result<FileSystem::Entry> FileSystem::change(NodeId id, const Change& change) {
  TRY_ASSIGN(Node* const node, node_of(id));
  const Entry before = entry_of(*node);
  if (change.user.value_or(before.status.st_uid) != before.status.st_uid ||
      change.group.value_or(before.status.st_gid) != before.status.st_gid) {
    return failure(EPERM);
  }
  if (change.file.ByteSizeLong() == 0) return status(id);
  unpin_writable(*node);
  if (node->removed && !node->pinned) {
    TRY(change_removed(*node, change.file));
  } else {
    TRY_ASSIGN(Request request, request_for(*node));
    *request.mutable_change() = change.file;
    link_.forget_reads(id);
    TRY_ASSIGN(const Reply reply, link_.call(request));
    node->info = reply.info();
  }
  const auto looks = restored_looks_.find(node->info.id());
  if (change.file.has_mode() && looks != restored_looks_.end()) looks->second.mode.reset();
  return entry_of(*node);
}

Status FileSystem::change_removed(Node& node, const Request::Change& change) {
  if (change.has_mode()) node.info.set_mode((node.info.mode() & S_IFMT) | (change.mode() & 07777));
  if (!node.local) return {};
  if (change.has_size() && ::ftruncate(node.local.get(), static_cast<off_t>(change.size())) != 0) return failure(errno);
  const timespec unset{.tv_nsec = change.touch() ? UTIME_NOW : UTIME_OMIT};
  const std::array times{change.has_accessed_ns() ? to_timespec(change.accessed_ns()) : unset,
                         change.has_modified_ns() ? to_timespec(change.modified_ns()) : unset};
  return ::futimens(node.local.get(), times.data()) == 0 ? Status() : failure(errno);
}

Result<std::string> FileSystem::link_target(NodeId id) {
  TRY_ASSIGN(const Node* const node, node_of(id));
  return node->info.target();
}

bool FileSystem::is_listing_kept(NodeId id) {
  const Node* node = nodes_.find(id);
  return node != nullptr && is_unchanging(node->info);
}

Result<std::vector<FileSystem::Listed>> FileSystem::list(NodeId id) {
  TRY_ASSIGN(const Node* const node, node_of(id));
  TRY_ASSIGN(const Request request, request_for(*node));
  TRY_ASSIGN(const Listings::Entries entries, listings_.list(request.path(), node->info));
  const Node* parent = node->names.empty() ? node : nodes_.find(node->names.back().first);
  std::vector<Listed> listed{{".", inode_number(node->info), S_IFDIR}, {"..", inode_number(parent->info), S_IFDIR}};
  for (const Reply::Entry& entry : entries) {
    if (entry.has_info()) listed.push_back({entry.name(), inode_number(entry.info()), entry.info().mode()});
  }
  return listed;
}

Result<struct statvfs> FileSystem::space(NodeId id) {
  constexpr std::uint64_t kBlockBytes = 4096;
  TRY_ASSIGN(const Node* const node, node_of(id));
  Request request;
  request.set_path(node->pinned ? "/" : nodes_.path(*node).value_or("/"));
  request.mutable_space();
  TRY_ASSIGN(const Reply reply, link_.call(request));
  struct statvfs space{};
  space.f_bsize = space.f_frsize = kBlockBytes;
  space.f_blocks = reply.space().total_bytes() / kBlockBytes;
  space.f_bfree = space.f_bavail = reply.space().free_bytes() / kBlockBytes;
  space.f_files = reply.space().total_files();
  space.f_ffree = space.f_favail = reply.space().free_files();
  space.f_namemax = NAME_MAX;
  return space;
}

Result<FileSystem::Entry> FileSystem::make(const Node::Name& name, mode_t mode, const std::string& target) {
  TRY_ASSIGN(Request request, request_for(name));
  request.mutable_make()->set_mode(mode);
  request.mutable_make()->set_target(target);
  TRY_ASSIGN(const Reply reply, link_.call(request));
  nodes_.unbind(name);
  restored_looks_.erase(reply.info().id());
  return entry_of(nodes_.bind(name, reply.info()));
}

Result<FileSystem::Entry> FileSystem::link(NodeId id, const Node::Name& name) {
  TRY_ASSIGN(Node* const node, node_of(id));
  if (node->info.access() != Info::WRITABLE) return failure(EXDEV);  // So that the job falls back on a copy.
  unpin_writable(*node);
  TRY_ASSIGN(Request request, request_for(*node));
  TRY_ASSIGN(const Request to, request_for(name));
  request.mutable_link()->set_to(to.path());
  TRY_ASSIGN(const Reply reply, link_.call(request));
  return entry_of(nodes_.bind(name, reply.info()));
}

// A restored file is opened under one name, which may be a passing one. It must not seem deleted when that goes.
void FileSystem::recall_names(const Node& node) {
  const auto looks = restored_looks_.find(node.info.id());
  if (looks == restored_looks_.end()) return;
  for (const std::string& path : std::exchange(looks->second.paths, {})) {
    std::vector<NodeId> way{NodeId::root};
    for (const std::string& part : split(path, "/")) {
      const auto entry = look_up({way.back(), part});
      if (!entry || entry->node == NodeId::none) break;
      way.push_back(entry->node);
    }
    for (const NodeId id : way) forget(id, 1);
  }
}

// An open file that is about to lose its last name moves to this machine, and CRIU then saves it with the job.
Result<Fd> FileSystem::rescue(const Node::Name& name) {
  Node* node = nodes_.child(name.first, name.second);
  if (node != nullptr) unpin_writable(*node);
  if (node != nullptr && node->info.links() > 1) recall_names(*node);
  if (node == nullptr || node->opens == 0 || node->names.size() > 1 || node->info.access() != Info::WRITABLE)
    return Fd();
  if (local_files_ >= kMaxLocalFiles) return failure(EBUSY);
  TRY(refresh(*node));
  TRY_ASSIGN(Request request, request_for(*node));
  TRY_ASSIGN(Fd content, options_.cache->make_file());
  bool local_failure = false;
  TRY(link_.download(std::move(request), node->info.size(), content.get(), local_failure));
  const std::array times{to_timespec(node->info.accessed_ns()), to_timespec(node->info.modified_ns())};
  ::futimens(content.get(), times.data());
  return content;
}

std::string FileSystem::other_name(const Node::Name& name) {
  if (const Node* node = nodes_.child(name.first, name.second)) {
    for (const Node::Name& other : node->names) {
      if (other != name) return nodes_.path(other).value_or("");
    }
  }
  return {};
}

void FileSystem::note_removal(const Node::Name& name, Fd content) {
  Node* node = nodes_.child(name.first, name.second);
  if (const auto path = nodes_.path(name)) restored_pins_.erase(*path);
  if (node == nullptr) return;
  nodes_.unbind(name);
  if (!node->names.empty()) return;
  // CRIU tells deleted files apart by 32 bits of their inode numbers, and takes a larger one for a new file each time.
  node->removal = --last_removal_;
  node->removed = true;
  link_.forget_reads(node->id);
  if (!content) return;
  drop_local(*node);
  node->local = std::move(content);
  ++local_files_;
}

Status FileSystem::remove(const Node::Name& name, bool folder) {
  TRY_ASSIGN(Request request, request_for(name));
  request.mutable_remove()->set_folder(folder);
  request.mutable_remove()->set_other_name(other_name(name));
  TRY_ASSIGN(Fd content, rescue(name));
  TRY(link_.call(request));
  note_removal(name, std::move(content));
  return {};
}

Status FileSystem::rename(const Node::Name& from, const Node::Name& to, bool no_replace) {
  TRY_ASSIGN(Request request, request_for(from));
  TRY_ASSIGN(const Request target, request_for(to));
  request.mutable_rename()->set_to(target.path());
  request.mutable_rename()->set_no_replace(no_replace);
  request.mutable_rename()->set_other_name(other_name(to));
  TRY_ASSIGN(Fd content, rescue(to));
  TRY(link_.call(request));
  if (nodes_.child(from.first, from.second) != nodes_.child(to.first, to.second)) note_removal(to, std::move(content));
  restored_pins_.erase(request.path());
  nodes_.rename(from, to);
  return {};
}

Result<FileSystem::Entry> FileSystem::create(const Node::Name& name, mode_t mode, int flags) {
  auto entry = make(name, S_IFREG | (mode & 07777));
  // Someone else has just made it. ESTALE has the kernel look again, and open that file.
  if (!entry && entry.error().code == EEXIST && (flags & O_EXCL) == 0) return failure(ESTALE);
  TRY(entry);
  if (const auto opened = open(entry->node, flags & ~O_TRUNC); !opened) {
    forget(entry->node, 1);
    return opened.error();
  }
  return entry;
}

Result<Fd> FileSystem::fetch(const Node& node, bool& local_failure) {
  const ContentCache::Key key{node.info.digest(),
                              node.info.access() == Info::SYSTEM ? "" : "user " + options_.cache_scope};
  if (Fd cached = options_.cache->find(key)) return cached;
  TRY_ASSIGN(Request request, request_for(node));
  request.mutable_read()->set_digest(key.digest);
  auto content = options_.cache->make_file();
  local_failure = !content;
  TRY(content);
  TRY(link_.download(std::move(request), node.info.size(), content->get(), local_failure));
  auto checked = options_.cache->insert(key, std::move(*content));
  if (!checked && checked.error().code == EBADMSG) return failure(ESTALE);
  local_failure = !checked;
  return checked;
}

// Fails with ESTALE if the file has changed since it was looked up.
Status FileSystem::pin(Node& node) {
  if (!node.pinned && (node.info.digest().empty() || !is_unchanging(node.info))) {
    TRY_ASSIGN(Request request, request_for(node));
    request.mutable_stat()->set_digest(true);
    TRY_ASSIGN(const Reply reply, link_.call(request));
    const Info& now = reply.info();
    const bool will_last = now.access() != Info::WRITABLE && (!now.digest().empty() || is_unchanging(now));
    if (!is_same_version(now, node.info) && will_last) return failure(ESTALE);
    node.info = now;
  }
  if (node.info.digest().size() != kDigestBytes || node.info.size() > std::uint64_t{Request::MAX_CACHED_MIB} << 20) {
    return {};
  }
  // With no room here, it is read from the submit host.
  if (local_files_ < kMaxLocalFiles) {
    bool local_failure = false;
    auto content = fetch(node, local_failure);
    if (!content && !local_failure) return content.error();
    if (content) {
      node.local = std::move(*content);
      ++local_files_;
    }
  }
  node.pinned = true;
  return {};
}

void FileSystem::drop_local(Node& node) {
  if (node.local) --local_files_;
  node.local.reset();
}

void FileSystem::unpin_writable(Node& node) {
  if (!node.pinned || node.info.access() != Info::WRITABLE) return;
  node.pinned = false;
  node.info.clear_digest();
  drop_local(node);
}

Result<FileSystem::Opened> FileSystem::open(NodeId id, int flags) {
  TRY_ASSIGN(Node* const node, node_of(id));
  const std::uint64_t known_size = node->info.size();
  const bool truncates = (flags & O_TRUNC) != 0;
  const bool writes = truncates || (flags & O_ACCMODE) != O_RDONLY;
  if (writes) unpin_writable(*node);
  if (node->info.access() != Info::WRITABLE) {
    if (writes) {
      TRY_ASSIGN(Request request, request_for(*node));
      request.mutable_change();  // The shadow refuses, and tells the submitter what to add.
      TRY(link_.call(request));
      return failure(EROFS);
    }
    if (const Status pinned = node->opens == 0 ? pin(*node) : Status(); !pinned) {
      if (const auto path = nodes_.path(*node); path && pinned.error().code == ESTALE) {
        listings_.forget(std::string(parent_of(*path)));
        restored_pins_.erase(*path);
        nodes_.unbind(node->names.back());
      }
      return pinned.error();
    }
  } else if (node->removed && !node->local) {
    return failure(ENOENT);
  } else if (truncates) {
    Change truncation;
    truncation.file.set_size(0);
    TRY(change(id, truncation));
  } else if (!writes && node->opens == 0 && is_code(*node)) {
    // If someone is writing it just now, it is read in place like any other.
    if (!pin(*node)) TRY(refresh(*node));
  } else if (BootClock::now() - node->info_time > kJustLookedUp) {
    TRY(refresh(*node));
  }
  link_.forget_reads(id);
  ++node->opens;
  if (only_appends(flags)) ++node->appending_opens;
  if ((flags & O_ACCMODE) == O_RDWR) ++node->mappable_opens;
  return Opened{.unchanging = node->pinned && node->info.access() != Info::WRITABLE,
                .resized = node->info.size() != known_size};
}

void FileSystem::close(NodeId id, int flags) {
  Node* node = nodes_.find(id);
  if (node == nullptr) return;
  if (only_appends(flags)) --node->appending_opens;
  if ((flags & O_ACCMODE) == O_RDWR) --node->mappable_opens;
  if (--node->opens > 0) return;
  link_.forget_reads(id);
  unpin_writable(*node);
  drop_local(*node);
}

Result<std::variant<int, std::string_view>> FileSystem::read(NodeId id, std::uint64_t offset, std::size_t size) {
  TRY_ASSIGN(const Node* const node, node_of(id));
  if (node->local) return std::variant<int, std::string_view>(node->local.get());
  TRY_ASSIGN(Request request, request_for(*node));
  request.mutable_read()->set_offset(offset);
  request.mutable_read()->set_size(size);
  if (node->pinned) request.mutable_read()->set_digest(node->info.digest());
  TRY_ASSIGN(const std::string_view bytes, link_.read(id, std::move(request), node->info.size()));
  return std::variant<int, std::string_view>(bytes);
}

Status FileSystem::write(NodeId id, std::uint64_t offset, std::string_view data, bool append) {
  TRY_ASSIGN(Node* const node, node_of(id));
  if (node->info.access() != Info::WRITABLE || node->pinned) return failure(EROFS);
  if (node->local) return write_all_at(node->local.get(), data, offset);
  TRY_ASSIGN(Request request, request_for(*node));
  request.mutable_write()->set_offset(offset);
  request.mutable_write()->set_data(data.data(), data.size());
  request.mutable_write()->set_append(append);
  TRY(link_.write(id, std::move(request)));
  node->info.set_size(std::max(node->info.size(), offset + data.size()));
  return {};
}

}  // namespace gleaner::startd
