// tests/trees/trees.h: folders as values to compare, and small disks to fill. Link gleaner_test_trees.
#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace gleaner::test {

using TreeListing = std::map<std::string, std::string>;

// Every name under `folder` with its type, mode, content and hard links; with `times`, also each file's time.
TreeListing describe_tree(const std::string& folder, bool times = false);

// Gives this thread, and all that it starts, mounts of their own. False without root.
bool enter_private_mounts();

// A tmpfs that anyone may use, at a new folder. Needs private mounts.
class SmallDisk {
 public:
  SmallDisk(std::string path, int mebibytes);
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk();

  const std::string& path() const { return path_; }
  // Shrinks it to what it holds and `room_kib` more.
  void fill(std::size_t room_kib = 0) const;
  void make_room() const;

 private:
  std::string path_;
  int mebibytes_;
};

}  // namespace gleaner::test
