#include "tests/trees/trees.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <filesystem>
#include <stdexcept>

#include "base/digest.h"
#include "base/files.h"
#include "base/text.h"
#include "tests/support/testing.h"

namespace gleaner::test {
namespace {

void describe_into(TreeListing& tree, std::map<ino_t, std::string>& first_names, const std::string& root,
                   const std::string& folder, bool times) {
  for (const std::string& entry : must(list_dir(root + folder))) {
    const std::string name = folder + "/" + entry;
    struct stat status{};
    if (::lstat((root + name).c_str(), &status) != 0) throw std::runtime_error(system_error("stat " + name).cause);
    std::string& text = tree[name] = fmt::format("{:o}", status.st_mode);
    if (S_ISDIR(status.st_mode)) describe_into(tree, first_names, root, name, times);
    if (S_ISLNK(status.st_mode)) text += " -> " + std::filesystem::read_symlink(root + name).string();
    if (!S_ISREG(status.st_mode)) continue;
    const std::string content = must(read_file(root + name));
    text +=
        fmt::format(" {} {} = {}", status.st_size, content.size() < 40 ? printable(content) : to_hex(sha256(content)),
                    first_names.emplace(status.st_ino, name).first->second);
    if (times) text += fmt::format(" at {}.{:09}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
}

Status mount_tmpfs(const std::string& path, unsigned long flags, std::size_t kib) {
  if (::mount("tmpfs", path.c_str(), "tmpfs", flags, fmt::format("size={}k,mode=777", kib).c_str()) == 0) return {};
  return system_error("mount a tmpfs at " + path);
}

}  // namespace

TreeListing describe_tree(const std::string& folder, bool times) {
  TreeListing tree;
  std::map<ino_t, std::string> first_names;
  describe_into(tree, first_names, folder, "", times);
  return tree;
}

bool enter_private_mounts() {
  return ::unshare(CLONE_NEWNS) == 0 && ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

SmallDisk::SmallDisk(std::string path, int mebibytes) : path_(std::move(path)), mebibytes_(mebibytes) {
  must(make_dirs(path_));
  must(mount_tmpfs(path_, 0, std::size_t{1024} * mebibytes_));
}

SmallDisk::~SmallDisk() { ::umount2(path_.c_str(), MNT_DETACH); }

void SmallDisk::fill(std::size_t room_kib) const {
  // The kernel refuses if someone has written more meanwhile.
  const auto shrunk = [&] {
    struct statvfs disk{};
    return ::statvfs(path_.c_str(), &disk) == 0 &&
           mount_tmpfs(path_, MS_REMOUNT, (disk.f_blocks - disk.f_bfree) * disk.f_frsize / 1024 + room_kib);
  };
  if (!eventually(shrunk)) throw std::runtime_error("cannot shrink " + path_);
}

void SmallDisk::make_room() const { must(mount_tmpfs(path_, MS_REMOUNT, std::size_t{1024} * mebibytes_)); }

}  // namespace gleaner::test
