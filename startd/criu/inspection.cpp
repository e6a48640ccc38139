#include "startd/criu/inspection.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "startd/criu/criu_images.pb.h"
#include "startd/criu/image_files.h"

namespace gleaner::startd {
namespace {

// Images are NAME.img, or NAME-NUMBER.img.
constexpr std::array kSingleImages{"inventory", "pstree",    "files",     "filelocks",   "seccomp",  "cgroup",
                                   "memfd",     "fifo-data", "sk-queues", "remap-fpath", "tty-info", "pipes-data"};
constexpr std::array kNumberedImages{"core",    "ids",           "mm",          "fs",        "fdinfo",    "pages",
                                     "pagemap", "pagemap-shmem", "mountpoints", "userns",    "timens",    "utsns",
                                     "pidns",   "ipcns-var",     "ipcns-shm",   "ipcns-msg", "ipcns-sem", "ghost-file"};

// CRIU's numbers.
enum DescriptorType : std::uint32_t {
  named_file = 1,
  plain_pipe = 2,
  named_pipe = 3,
  ip_socket = 4,
  unix_socket = 5,
  event_counter = 6,
  event_poll = 7,
  inotify = 8,
  signal_reader = 9,
  terminal = 11,
  fanotify = 12,
  netlink_socket = 13,
  name_space = 14,
  timer_file = 17,
  memory_file = 18,
  process_handle = 20,
};
constexpr std::uint32_t kZombie = 2, kProcFileSystem = 1;

Diagnostic refusal(std::string cause) { return {std::move(cause), kUseVanilla}; }

bool is_plain_path(const std::string& path) {
  return path.starts_with('/') && path.find('\0') == std::string::npos && normal_path(path) == path;
}

bool is_known_image(std::string_view name) {
  if (name.starts_with("gleaner-")) return true;  // CRIU reads none of these.
  if (!name.ends_with(".img")) return false;
  name = name.substr(0, name.rfind('.'));
  if (std::ranges::count(kSingleImages, name) > 0) return true;
  const std::size_t dash = name.rfind('-');
  return dash != std::string_view::npos && name.find_first_not_of("0123456789abcdef", dash + 1) == std::string::npos &&
         std::ranges::count(kNumberedImages, name.substr(0, dash)) > 0;
}

Status inspect_names(const std::string& images) {
  TRY_ASSIGN(const auto names, list_dir(images));
  for (const std::string& name : names) {
    struct stat info{};
    if (!is_known_image(name) || ::lstat(join_path(images, name).c_str(), &info) != 0 || !S_ISREG(info.st_mode)) {
      return refusal(
          fmt::format("the checkpoint has {}, a kind of image that Gleaner does not restore", printable(name)));
    }
  }
  return {};
}

Status inspect_descriptor(const pb::criu::File& file) {
  switch (file.type()) {
    case named_file:
      if (is_plain_path(file.named().path()) && !file.named().external()) return {};
      return refusal("the job has a file open outside its root: " + printable(file.named().path()));
    case ip_socket:
      if (file.ip_socket().type() == SOCK_STREAM || file.ip_socket().type() == SOCK_DGRAM) return {};
      return refusal("the job has a raw network socket");
    case inotify:  // A watch names its file by a handle, which means another file or none on another machine.
      return file.inotify().watches().empty() ? Status() : refusal(kWatchesFiles);
    case fanotify:
      return refusal(kWatchesFiles);
    case terminal:
      return refusal("the job has a terminal open");
    case name_space:
      return refusal("the job has a namespace open");
    case plain_pipe:
    case named_pipe:
    case unix_socket:
    case netlink_socket:
    case event_counter:
    case event_poll:
    case signal_reader:
    case timer_file:
    case memory_file:
    case process_handle:
      return {};
    default:
      return refusal(
          fmt::format("the job has a descriptor of CRIU's type {}, which Gleaner does not restore", file.type()));
  }
}

Status inspect_files(const std::string& images) {
  TRY_ASSIGN(const auto files, messages_in<pb::criu::File>(join_path(images, "files.img")));
  for (const pb::criu::File& file : files) TRY(inspect_descriptor(file));
  TRY_ASSIGN(const auto ghosts, images_named(images, "ghost-file-"));
  for (const std::string& path : ghosts) {
    TRY_ASSIGN(const auto ghost, messages_in<pb::criu::Ghost>(path, true));
    if (S_ISCHR(ghost[0].mode()) || S_ISBLK(ghost[0].mode())) return refusal("the job has a deleted device open");
  }
  return {};
}

// CRIU reads images of version 1 as having one magic number each, so it would not see in them what is seen here.
Status inspect_version(const std::string& images) {
  TRY_ASSIGN(const auto inventory, messages_in<pb::criu::Inventory>(join_path(images, "inventory.img"), true));
  return inventory[0].version() >= 2 ? Status() : refusal("the checkpoint's images are of an obsolete version");
}

Status inspect_namespaces(const std::string& images) {
  using pb::criu::Namespaces;
  TRY_ASSIGN(const auto processes, messages_in<pb::criu::Process>(join_path(images, "pstree.img"), true));
  if (processes[0].pid() != 1) return refusal("the checkpoint does not begin with the first process of a sandbox");
  TRY_ASSIGN(const auto inventory, messages_in<pb::criu::Inventory>(join_path(images, "inventory.img"), true));
  TRY_ASSIGN(const auto first, messages_in<Namespaces>(join_path(images, "ids-1.img"), true));
  const std::array kinds{std::pair{"user", &Namespaces::user}, std::pair{"PID", &Namespaces::pid},
                         std::pair{"mount", &Namespaces::mount}, std::pair{"IPC", &Namespaces::ipc}};
  for (const auto& [name, number] : kinds) {
    if ((first[0].*number)() == (inventory[0].outside().*number)()) {
      return refusal(fmt::format("the checkpoint's processes have no {} namespace of their own", name));
    }
  }
  TRY_ASSIGN(const auto paths, images_named(images, "ids-"));
  for (const std::string& path : paths) {
    TRY_ASSIGN(const auto own, messages_in<Namespaces>(path, true));
    const auto differs = [&](const auto& kind) { return (own[0].*kind.second)() != (first[0].*kind.second)(); };
    if (std::ranges::any_of(kinds, differs) || own[0].net() != inventory[0].outside().net()) {
      return refusal("the job has made namespaces of its own");
    }
  }
  return {};
}

Status inspect_mounts(const CriuJob& job) {
  using pb::criu::Mount;
  TRY_ASSIGN(const auto paths, images_named(job.images, "mountpoints-"));
  if (paths.size() != 1) return refusal("the checkpoint does not have exactly one list of mounts");
  TRY_ASSIGN(const auto mounts, messages_in<Mount>(paths[0]));
  const auto root = std::ranges::find(mounts, "/", &Mount::place);
  if (std::ranges::count(mounts, "/", &Mount::place) != 1 || root->root() != "/") {
    return refusal("the checkpoint does not have exactly one root folder");
  }
  const auto is_ours = [&](const Mount& mount) {
    if (!is_plain_path(mount.place()) || !is_plain_path(mount.root())) return false;
    if (mount.has_external_key()) {
      return mount.external_key() == mount.place() &&
             std::ranges::count(job.mounts, mount.place(), &ExternalMount::target) > 0;
    }
    if (mount.place() == "/proc") return mount.file_system() == kProcFileSystem;
    // The root itself, or a served path that shows through the job's own /tmp.
    return mount.device() == root->device() && mount.root() == mount.place();
  };
  const auto other = std::ranges::find_if_not(mounts, is_ours);
  if (other == mounts.end()) return {};
  return refusal(fmt::format("the job has a mount at {} that its sandbox did not make", printable(other->place())));
}

bool is_only(const pb::criu::Credentials& has, uid_t id) {
  const std::array ids{has.uid(),       has.gid(),       has.effective_uid(), has.effective_gid(),
                       has.saved_uid(), has.saved_gid(), has.file_uid(),      has.file_gid()};
  return has.groups().empty() && std::ranges::all_of(ids, [&](std::uint32_t each) { return each == id; });
}

bool has_capabilities(const pb::criu::Credentials& has) {
  const auto any = [](const auto& set) {
    return std::ranges::any_of(set, [](std::uint32_t bits) { return bits != 0; });
  };
  return any(has.permitted()) || any(has.effective());
}

// gleaner-init is the root of the job's user namespace, and every other thread is the job's user and no more.
Status inspect_credentials(const CriuJob& job) {
  TRY_ASSIGN(const auto paths, images_named(job.images, "core-"));
  for (const std::string& path : paths) {
    TRY_ASSIGN(const auto core, messages_in<pb::criu::Core>(path, true));
    if (core[0].task().state() == kZombie && !core[0].has_thread()) continue;
    const pb::criu::Credentials& has = core[0].thread().credentials();
    const bool fits = name_of(path) == "core-1.img"
                          ? is_only(has, 0)
                          : job.inner_id != 0 && is_only(has, job.inner_id) && !has_capabilities(has);
    if (!fits || !core[0].thread().has_credentials()) {
      return refusal(fmt::format("the thread in {} has ids or capabilities that are not the job's", name_of(path)));
    }
  }
  return {};
}

}  // namespace

Status inspect_images(const CriuJob& job) {
  TRY(inspect_names(job.images));
  TRY(inspect_version(job.images));
  TRY(inspect_namespaces(job.images));
  TRY(inspect_mounts(job));
  TRY(inspect_credentials(job));
  return inspect_files(job.images);
}

}  // namespace gleaner::startd
