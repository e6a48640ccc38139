#include "base/copy.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/fd.h"

namespace gleaner {

Result<std::string> link_target_at(int dir, const std::string& name) {
  std::array<char, PATH_MAX> buffer;
  const ssize_t size = ::readlinkat(dir, name.c_str(), buffer.data(), buffer.size());
  if (size < 0) return system_error("read the link " + name);
  return std::string(buffer.data(), size);
}

Status copy_content(int from, int to) {
  struct stat source{};
  if (::fstat(from, &source) != 0) return system_error("copy a file");
  for (off_t at = 0; at < source.st_size;) {
    const off_t start = ::lseek(from, at, SEEK_DATA);
    if (start < 0 && errno == ENXIO) break;
    at = std::max(at, start);
    TRY_ASSIGN(const std::string data, read_at(from, std::size_t{256} << 10, at));
    if (data.empty()) break;
    TRY(write_all_at(to, data, at));
    at += std::ssize(data);
  }
  if (::ftruncate(to, source.st_size) != 0) return system_error("copy a file");
  return {};
}

}  // namespace gleaner
