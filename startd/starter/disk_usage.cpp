#include "startd/starter/disk_usage.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "base/fd.h"
#include "base/files.h"

namespace gleaner::startd {
namespace {

class DiskTally {
 public:
  void add_tree(const std::string& path) {
    constexpr int kDeepest = 32;
    if (const auto dir = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)) add_entries(dir->get(), kDeepest);
  }

  // Those on the same disk as `dir`.
  void add_deleted_files(pid_t process, const std::string& dir) {
    struct statx home{};
    const auto open_files = open_file(fmt::format("/proc/{}/fd", process), O_RDONLY | O_DIRECTORY);
    if (!open_files || ::statx(AT_FDCWD, dir.c_str(), 0, 0, &home) != 0) return;
    const auto numbers = list_dir(open_files->get());
    for (const std::string& number : numbers ? *numbers : std::vector<std::string>()) {
      struct statx file{};
      // Asks no file server: one that is away would keep us waiting.
      if (::statx(open_files->get(), number.c_str(), AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &file) != 0) continue;
      const bool same_disk = file.stx_dev_major == home.stx_dev_major && file.stx_dev_minor == home.stx_dev_minor;
      if (same_disk && file.stx_nlink == 0 && counted_.insert(file.stx_ino).second) kib_ += file.stx_blocks / 2;
    }
  }

  std::uint64_t kib() const { return kib_; }

 private:
  void add_entries(int dir, int depth_left) {
    const auto names = list_dir(dir);
    if (!names) return;
    for (const std::string& name : *names) {
      struct stat info{};
      if (--entries_left_ < 0) break;
      if (::fstatat(dir, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) continue;
      if (S_ISDIR(info.st_mode) || info.st_nlink == 1 || counted_.insert(info.st_ino).second)
        kib_ += info.st_blocks / 2;
      if (!S_ISDIR(info.st_mode) || depth_left == 0) continue;
      if (const auto child = open_at(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)) {
        add_entries(child->get(), depth_left - 1);
      }
    }
  }

  std::uint64_t kib_ = 0;
  int entries_left_ = 200'000;
  std::set<std::uint64_t> counted_;
};

}  // namespace

std::uint64_t disk_kib_of(const std::vector<std::string>& dirs, const std::vector<pid_t>& processes) {
  if (dirs.empty()) return 0;
  DiskTally tally;
  for (const std::string& dir : dirs) tally.add_tree(dir);
  for (const pid_t process : processes) tally.add_deleted_files(process, dirs.front());
  return tally.kib();
}

}  // namespace gleaner::startd
