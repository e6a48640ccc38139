#include "startd/starter/local_files.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "classad/print.h"

namespace gleaner::startd {
namespace {

constexpr const char* kArchive = "gleaner-local-files";
// Runtimes and numerical libraries count processors, caches and memory nodes here, and some stop if they can't.
constexpr const char* kProcessors = "/sys/devices/system";

Status make_dir(const std::string& path, mode_t mode, uid_t owner) {
  if (::mkdir(path.c_str(), 0700) != 0 || ::chown(path.c_str(), owner, owner) != 0 ||
      ::chmod(path.c_str(), mode) != 0) {
    return system_error("make " + path);
  }
  return {};
}

bool serves_all_of_tmp(const std::vector<std::string>& served) { return std::ranges::count(served, "/tmp") > 0; }

}  // namespace

Status take_own_mount_namespace() {
  if (::unshare(CLONE_FS | CLONE_NEWNS) != 0 || ::mount("", "/", "", MS_REC | MS_SLAVE, "") != 0) {
    return system_error("make a mount namespace");
  }
  ::umask(022);
  return {};
}

Result<std::unique_ptr<LocalFiles>> LocalFiles::create(Sandbox& sandbox, const JobUser& user) {
  const uid_t root = user.ids->root();
  TRY_ASSIGN(std::string dir, sandbox.make_job_dir("local", {.uid = root, .gid = root}));
  TRY_ASSIGN(const std::string devices, sandbox.make_job_dir("dev", {}));
  TRY_ASSIGN(const std::string system, sandbox.make_job_dir("system", {.uid = root, .gid = root}));
  if (::mount("dev", devices.c_str(), "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=755,size=64k") != 0) {
    return system_error("mount " + devices);
  }
  std::unique_ptr<LocalFiles> files(
      new LocalFiles(std::move(dir), devices, system, {user.account.uid, user.account.gid, root, root}));
  TRY(files->make_devices());
  TRY(files->show_processors());
  return files;
}

LocalFiles::~LocalFiles() {
  for (const std::string& mount : {devices_, system_ + "/processors"}) ::umount2(mount.c_str(), MNT_DETACH);
}

// The sandbox could not leave out by itself whatever a container has mounted further down.
Status LocalFiles::show_processors() const {
  const std::string shown = system_ + "/processors";
  TRY(make_dirs(system_ + kProcessors));
  TRY(make_dirs(shown));
  if (!path_exists(kProcessors)) return {};
  constexpr unsigned long kOnlyToRead = MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
  if (::mount(kProcessors, shown.c_str(), "", MS_BIND, "") != 0 ||
      ::mount("", shown.c_str(), "", kOnlyToRead, "") != 0) {
    return system_error("mount " + shown);
  }
  return {};
}

Status LocalFiles::make_devices() const {
  constexpr unsigned kMemoryDevices = 1;
  for (const auto& [name, minor] : {std::pair{"null", 3}, {"zero", 5}, {"full", 7}, {"random", 8}, {"urandom", 9}}) {
    const std::string path = join_path(devices_, name);
    if (::mknod(path.c_str(), S_IFCHR, makedev(kMemoryDevices, minor)) != 0 || ::chmod(path.c_str(), 0666) != 0) {
      return system_error("make the device " + path);
    }
  }
  for (const auto& [name, target] : {std::pair{"fd", "/proc/self/fd"},
                                     {"stdin", "/proc/self/fd/0"},
                                     {"stdout", "/proc/self/fd/1"},
                                     {"stderr", "/proc/self/fd/2"}}) {
    if (::symlink(target, join_path(devices_, name).c_str()) != 0) return system_error("make the job's /dev");
  }
  TRY(make_dirs(join_path(devices_, "shm")));
  return make_dirs(join_path(devices_, "gleaner"));
}

JobPlaces LocalFiles::places() { return {"/tmp", "/tmp", "/dev/gleaner/job.ad", "/dev/gleaner/machine.ad"}; }

Status LocalFiles::fill_afresh(int init_program, const classad::ClassAd& job, const classad::ClassAd& slot) const {
  constexpr mode_t kShared = S_ISVTX | 0777;
  TRY(make_dir(join_path(dir_, "tmp"), kShared, owners_.root_uid));
  TRY(make_dir(join_path(dir_, "shm"), kShared, owners_.root_uid));
  TRY(make_dir(join_path(dir_, "gleaner"), 0755, owners_.root_uid));
  // A restore needs the very init that was dumped, whichever version of Gleaner the next workstation has.
  struct stat init{};
  if (::fstat(init_program, &init) != 0) return system_error("read gleaner-init");
  TRY_ASSIGN(const std::string program, read_at(init_program, init.st_size, 0));
  TRY(write_file(join_path(dir_, "gleaner/init"), program, 0755));
  TRY(write_file(join_path(dir_, "gleaner/job.ad"), classad::to_long(job)));
  return write_file(join_path(dir_, "gleaner/machine.ad"), classad::to_long(slot));
}

Status LocalFiles::unpack_from(const std::string& images) const {
  TRY_ASSIGN(const Fd archive, open_file(join_path(images, kArchive), O_RDONLY));
  TRY_ASSIGN(const Fd tree, open_file(dir_, O_RDONLY | O_DIRECTORY));
  return unpack_tree(archive.get(), tree.get(), owners_);
}

Status LocalFiles::pack_into(const std::string& images) const {
  TRY_ASSIGN(const Fd archive, open_file(join_path(images, kArchive), O_WRONLY | O_CREAT | O_EXCL, 0600));
  TRY_ASSIGN(const Fd tree, open_file(dir_, O_RDONLY | O_DIRECTORY));
  return pack_tree(tree.get(), archive.get(), owners_);
}

std::vector<ExternalMount> LocalFiles::mounts(const std::vector<std::string>& served) const {
  std::vector<ExternalMount> mounts{{"/dev", devices_},
                                    {"/dev/shm", join_path(dir_, "shm")},
                                    {"/dev/gleaner", join_path(dir_, "gleaner")},
                                    {"/sys", system_ + "/sys"},
                                    {kProcessors, system_ + "/processors"}};
  if (!serves_all_of_tmp(served)) mounts.push_back({"/tmp", join_path(dir_, "tmp")});
  return mounts;
}

RootTree LocalFiles::tree(const std::string& redirected, const std::vector<std::string>& served,
                          const std::vector<std::string>& outputs) const {
  RootTree tree{.root = redirected, .init = "/dev/gleaner/init"};
  for (const auto& [target, source] : mounts(served)) tree.grafts.push_back({source, target});
  if (serves_all_of_tmp(served)) return tree;
  for (const std::string& path : served) {
    const bool is_output = std::ranges::count(outputs, path, normal_path) > 0;
    tree.grafts.push_back({redirected + path, path, is_output ? IfMissing::make_file : IfMissing::skip});
  }
  return tree;
}

}  // namespace gleaner::startd
