// startd/images/pages.h: the unit in which images are compared, and finding the parts of a file that hold data.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

namespace gleaner::startd {

inline constexpr std::size_t kImagePageBytes = 4096;
inline constexpr std::size_t kPagesInPack = 256;
inline constexpr std::size_t kPackBytes = kImagePageBytes * kPagesInPack;

// Where the file's data goes on, at `offset` or later, or else `end`.
inline std::uint64_t skip_hole(int file, std::uint64_t offset, std::uint64_t end) {
  const off_t data = ::lseek(file, static_cast<off_t>(offset), SEEK_DATA);
  if (data < 0) return errno == ENXIO ? end : offset;
  return std::min<std::uint64_t>(data, end);
}

}  // namespace gleaner::startd
