#include "startd/redirect/fuse_mount.h"

#define FUSE_USE_VERSION 35
#include <fmt/core.h>
#include <fuse_lowlevel.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "startd/redirect/file_system.h"

namespace gleaner::startd {

struct FuseMount::Session {
  FileSystem& files;
  std::string mount_point;
  fuse_session* fuse = nullptr;
  fuse_buf buffer{};
  bool mounted = false;
  bool coherent_direct_io = false;
  std::map<std::uint64_t, std::vector<FileSystem::Listed>> open_folders;
  std::uint64_t last_folder = 0;
};

namespace {

using Session = FuseMount::Session;

// From this version of the protocol (Linux 6.6), a direct write drops the pages that other readers have cached.
constexpr unsigned kCoherentDirectIoVersion = 39;

// Of the folders that the job is in the middle of reading. Past this, they are listed again.
constexpr std::size_t kMaxHeldEntries = 500'000;
constexpr off_t kFirstHashedPlace = off_t{1} << 32;

Session& session_of(fuse_req_t request) { return *static_cast<Session*>(fuse_req_userdata(request)); }
FileSystem& files_of(fuse_req_t request) { return session_of(request).files; }
Node::Name name_in(fuse_ino_t folder, const char* name) { return {NodeId{folder}, name}; }
// The flags of the open, which a later fcntl() does not change.
int open_flags(const fuse_file_info* file) { return static_cast<int>(file->fh); }

// Replies to a failure, and says whether there was one.
template <class T>
bool failed(fuse_req_t request, const Result<T>& result) {
  if (!result) fuse_reply_err(request, result.error().code > 0 ? result.error().code : EIO);
  return !result;
}

void reply(fuse_req_t request, const Status& status) {
  if (!failed(request, status)) fuse_reply_err(request, 0);
}

fuse_entry_param to_fuse(const FileSystem::Entry& entry) {
  return {.ino = static_cast<fuse_ino_t>(entry.node),
          .attr = entry.status,
          .attr_timeout = entry.seconds,
          .entry_timeout = entry.seconds};
}

void reply_entry(fuse_req_t request, const Result<FileSystem::Entry>& entry) {
  if (failed(request, entry)) return;
  FileSystem& files = files_of(request);
  const fuse_entry_param found = to_fuse(*entry);
  if (fuse_reply_entry(request, &found) != 0) files.forget(entry->node, 1);
}

void reply_status(fuse_req_t request, const Result<FileSystem::Entry>& entry) {
  if (!failed(request, entry)) fuse_reply_attr(request, &entry->status, entry->seconds);
}

void on_init(void* session, fuse_conn_info* connection) {
  // The shadow's times change with each write, and the kernel would take that for someone else's change.
  connection->want &= ~(FUSE_CAP_WRITEBACK_CACHE | FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_HANDLE_KILLPRIV);
  connection->want |= connection->capable & (FUSE_CAP_CACHE_SYMLINKS | FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_SPLICE_WRITE);
  connection->max_write = std::min<unsigned>(connection->max_write, pb::FilesRequest::MAX_DATA_BYTES);
  static_cast<Session*>(session)->coherent_direct_io = connection->proto_minor >= kCoherentDirectIoVersion;
}

std::int64_t time_to_set(const timespec& given, bool now) {
  constexpr std::int64_t kBillion = 1'000'000'000, kFurthest = INT64_MAX / kBillion - 1;
  timespec time = given;
  if (now) ::clock_gettime(CLOCK_REALTIME, &time);
  return std::clamp<std::int64_t>(time.tv_sec, -kFurthest, kFurthest) * kBillion + time.tv_nsec;
}

void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat* wanted, int which, fuse_file_info*) {
  const auto has = [&](int flag) { return (which & flag) != 0; };
  FileSystem::Change change;
  if (has(FUSE_SET_ATTR_UID)) change.user = wanted->st_uid;
  if (has(FUSE_SET_ATTR_GID)) change.group = wanted->st_gid;
  if (has(FUSE_SET_ATTR_MODE)) change.file.set_mode(wanted->st_mode & 07777);
  if (has(FUSE_SET_ATTR_SIZE)) change.file.set_size(wanted->st_size);
  const bool accessed_now = has(FUSE_SET_ATTR_ATIME_NOW), modified_now = has(FUSE_SET_ATTR_MTIME_NOW);
  if (accessed_now && modified_now) {
    change.file.set_touch(true);
  } else {
    if (has(FUSE_SET_ATTR_ATIME)) change.file.set_accessed_ns(time_to_set(wanted->st_atim, accessed_now));
    // A truncation sets the time by itself, from the submit host's clock.
    if (has(FUSE_SET_ATTR_MTIME) && !(modified_now && has(FUSE_SET_ATTR_SIZE))) {
      change.file.set_modified_ns(time_to_set(wanted->st_mtim, modified_now));
    }
  }
  reply_status(request, files_of(request).change(NodeId{node}, change));
}

void describe_open(const Session& session, fuse_file_info* file, bool unchanging) {
  file->fh = static_cast<unsigned>(file->flags);
  file->keep_cache = unchanging;
  file->noflush = (file->flags & O_ACCMODE) == O_RDONLY;
  // The page cache would split a line at a page's end, and another job's line could come between the parts.
  file->direct_io = session.coherent_direct_io && (file->flags & O_ACCMODE) == O_WRONLY;
}

void on_open(fuse_req_t request, fuse_ino_t node, fuse_file_info* file) {
  Session& session = session_of(request);
  const auto opened = session.files.open(NodeId{node}, file->flags);
  if (failed(request, opened)) return;
  // Only its attributes: dropping pages could wait for a request that this thread has yet to serve.
  if (opened->resized) fuse_lowlevel_notify_inval_inode(session.fuse, node, -1, 0);
  describe_open(session, file, opened->unchanging);
  if (fuse_reply_open(request, file) != 0) session.files.close(NodeId{node}, open_flags(file));
}

void on_create(fuse_req_t request, fuse_ino_t folder, const char* name, mode_t mode, fuse_file_info* file) {
  Session& session = session_of(request);
  const auto entry = session.files.create(name_in(folder, name), mode, file->flags);
  if (failed(request, entry)) return;
  describe_open(session, file, false);
  const fuse_entry_param made = to_fuse(*entry);
  if (fuse_reply_create(request, &made, file) == 0) return;
  session.files.close(entry->node, open_flags(file));
  session.files.forget(entry->node, 1);
}

void on_read(fuse_req_t request, fuse_ino_t node, std::size_t size, off_t offset, fuse_file_info*) {
  const auto data = files_of(request).read(NodeId{node}, offset, size);
  if (failed(request, data)) return;
  if (const auto* bytes = std::get_if<std::string_view>(&*data)) {
    fuse_reply_buf(request, bytes->data(), bytes->size());
    return;
  }
  fuse_bufvec source{.count = 1};
  source.buf[0] = {.size = size,
                   .flags = static_cast<fuse_buf_flags>(FUSE_BUF_IS_FD | FUSE_BUF_FD_SEEK | FUSE_BUF_FD_RETRY),
                   .fd = std::get<int>(*data),
                   .pos = offset};
  fuse_reply_data(request, &source, {});
}

void on_write(fuse_req_t request, fuse_ino_t node, const char* data, std::size_t size, off_t offset,
              fuse_file_info* file) {
  const bool append = file->writepage == 0 && (file->flags & O_APPEND) != 0;
  if (!failed(request, files_of(request).write(NodeId{node}, offset, {data, size}, append))) {
    fuse_reply_write(request, size);
  }
}

void on_opendir(fuse_req_t request, fuse_ino_t node, fuse_file_info* file) {
  Session& session = session_of(request);
  file->fh = ++session.last_folder;
  file->cache_readdir = file->keep_cache = session.files.is_listing_kept(NodeId{node});
  fuse_reply_open(request, file);
}

// An entry's place comes from its name alone, so a job that resumes in the middle of a folder that it has changed
// neither misses nor repeats another. The hash is FNV-1a, and checkpoints hold these numbers.
off_t place_of(const FileSystem::Listed& entry) {
  if (entry.name == "." || entry.name == "..") return std::ssize(entry.name);
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : entry.name) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return static_cast<off_t>(hash >> 2) + kFirstHashedPlace;
}

void on_readdir(fuse_req_t request, fuse_ino_t node, std::size_t size, off_t offset, fuse_file_info* file) {
  Session& session = session_of(request);
  // A restored job may start in the middle.
  if (offset == 0 || !session.open_folders.contains(file->fh)) {
    auto listed = session.files.list(NodeId{node});
    if (failed(request, listed)) return;
    std::size_t held = 0;
    for (const auto& [handle, others] : session.open_folders) held += others.size();
    if (held > kMaxHeldEntries) session.open_folders.clear();
    // The first checkpoints counted entries, in the order of their names.
    if (offset < kFirstHashedPlace)
      listed->erase(listed->begin(), listed->begin() + std::clamp<off_t>(offset, 0, std::ssize(*listed)));
    std::ranges::sort(*listed, {}, place_of);
    session.open_folders[file->fh] = std::move(*listed);
  }
  const auto& entries = session.open_folders[file->fh];
  std::string buffer(size, '\0');
  std::size_t used = 0;
  for (auto entry = std::ranges::upper_bound(entries, offset, {}, place_of); entry != entries.end(); ++entry) {
    struct stat status{};
    status.st_ino = entry->inode_number;
    status.st_mode = entry->mode;
    const std::size_t needed =
        fuse_add_direntry(request, buffer.data() + used, size - used, entry->name.c_str(), &status, place_of(*entry));
    if (needed > size - used) break;
    used += needed;
  }
  fuse_reply_buf(request, buffer.data(), used);
}

// What is left out is done by the kernel (locks, seeks, copies) or refused (extended attributes, fallocate).
fuse_lowlevel_ops operations() {
  fuse_lowlevel_ops ops{};
  ops.init = on_init;
  ops.lookup = [](fuse_req_t request, fuse_ino_t folder, const char* name) {
    reply_entry(request, files_of(request).look_up(name_in(folder, name)));
  };
  ops.forget = [](fuse_req_t request, fuse_ino_t node, std::uint64_t lookups) {
    files_of(request).forget(NodeId{node}, lookups);
    fuse_reply_none(request);
  };
  ops.getattr = [](fuse_req_t request, fuse_ino_t node, fuse_file_info*) {
    reply_status(request, files_of(request).status(NodeId{node}));
  };
  ops.setattr = on_setattr;
  ops.readlink = [](fuse_req_t request, fuse_ino_t node) {
    const auto target = files_of(request).link_target(NodeId{node});
    if (!failed(request, target)) fuse_reply_readlink(request, target->c_str());
  };
  ops.mknod = [](fuse_req_t request, fuse_ino_t folder, const char* name, mode_t mode, dev_t) {
    reply_entry(request, files_of(request).make(name_in(folder, name), mode));
  };
  ops.mkdir = [](fuse_req_t request, fuse_ino_t folder, const char* name, mode_t mode) {
    reply_entry(request, files_of(request).make(name_in(folder, name), S_IFDIR | mode));
  };
  ops.symlink = [](fuse_req_t request, const char* target, fuse_ino_t folder, const char* name) {
    reply_entry(request, files_of(request).make(name_in(folder, name), S_IFLNK | 0777, target));
  };
  ops.link = [](fuse_req_t request, fuse_ino_t node, fuse_ino_t folder, const char* name) {
    reply_entry(request, files_of(request).link(NodeId{node}, name_in(folder, name)));
  };
  ops.unlink = [](fuse_req_t request, fuse_ino_t folder, const char* name) {
    reply(request, files_of(request).remove(name_in(folder, name), false));
  };
  ops.rmdir = [](fuse_req_t request, fuse_ino_t folder, const char* name) {
    reply(request, files_of(request).remove(name_in(folder, name), true));
  };
  ops.rename = [](fuse_req_t request, fuse_ino_t folder, const char* name, fuse_ino_t to_folder, const char* to_name,
                  unsigned flags) {
    if ((flags & ~RENAME_NOREPLACE) != 0) return static_cast<void>(fuse_reply_err(request, EINVAL));
    reply(request, files_of(request).rename(name_in(folder, name), name_in(to_folder, to_name), flags != 0));
  };
  ops.open = on_open;
  ops.create = on_create;
  ops.read = on_read;
  ops.write = on_write;
  ops.flush = [](fuse_req_t request, fuse_ino_t node, fuse_file_info*) {
    reply(request, files_of(request).flush(NodeId{node}));
  };
  ops.fsync = [](fuse_req_t request, fuse_ino_t node, int, fuse_file_info*) {
    reply(request, files_of(request).flush(NodeId{node}));
  };
  ops.release = [](fuse_req_t request, fuse_ino_t node, fuse_file_info* file) {
    files_of(request).close(NodeId{node}, open_flags(file));
    fuse_reply_err(request, 0);
  };
  ops.opendir = on_opendir;
  ops.readdir = on_readdir;
  ops.releasedir = [](fuse_req_t request, fuse_ino_t, fuse_file_info* file) {
    session_of(request).open_folders.erase(file->fh);
    fuse_reply_err(request, 0);
  };
  ops.statfs = [](fuse_req_t request, fuse_ino_t node) {
    const auto space = files_of(request).space(NodeId{node});
    if (!failed(request, space)) fuse_reply_statfs(request, &*space);
  };
  return ops;
}

}  // namespace

FuseMount::FuseMount(std::unique_ptr<Session> session) : session_(std::move(session)) {}

Result<std::unique_ptr<FuseMount>> FuseMount::mount(const std::string& mount_point, FileSystem& files) {
  TRY_ASSIGN(Fd device, open_file("/dev/fuse", O_RDWR | O_NONBLOCK));
  std::unique_ptr<FuseMount> mount(new FuseMount(std::make_unique<Session>(Session{files, mount_point})));
  Session& session = *mount->session_;

  std::string program = "gleanerd";
  std::array<char*, 2> argv{program.data(), nullptr};
  fuse_args arguments = FUSE_ARGS_INIT(1, argv.data());
  const fuse_lowlevel_ops ops = operations();
  session.fuse = fuse_session_new(&arguments, &ops, sizeof ops, &session);
  fuse_opt_free_args(&arguments);
  // With this kind of name, libfuse takes over the descriptor and leaves the mounting to us.
  if (session.fuse == nullptr ||
      fuse_session_mount(session.fuse, fmt::format("/dev/fd/{}", device.get()).c_str()) != 0) {
    return Diagnostic{.cause = "libfuse would not start a session"};
  }
  const std::string options = fmt::format("fd={},rootmode=40000,user_id={},group_id={},allow_other,default_permissions",
                                          device.release(), ::geteuid(), ::getegid());
  if (::mount("gleaner", mount_point.c_str(), "fuse.gleaner", MS_NOSUID | MS_NODEV, options.c_str()) != 0) {
    return system_error("mount the job's files on " + mount_point);
  }
  session.mounted = true;
  return mount;
}

FuseMount::~FuseMount() {
  disconnect();
  // MNT_FORCE ends the connection even if a forked child still holds its descriptor.
  if (session_->mounted) ::umount2(session_->mount_point.c_str(), MNT_FORCE | MNT_DETACH | UMOUNT_NOFOLLOW);
}

int FuseMount::fd() const { return fuse_session_fd(session_->fuse); }

FuseMount::Served FuseMount::serve_one() {
  const int size = fuse_session_receive_buf(session_->fuse, &session_->buffer);
  if (size == -EAGAIN || size == -EINTR) return Served::none_ready;
  if (size <= 0) return Served::disconnected;
  fuse_session_process_buf(session_->fuse, &session_->buffer);
  return Served::one;
}

void FuseMount::disconnect() {
  if (session_->fuse != nullptr) fuse_session_destroy(std::exchange(session_->fuse, nullptr));
  std::free(std::exchange(session_->buffer.mem, nullptr));
}

}  // namespace gleaner::startd
