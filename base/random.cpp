#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace gleaner {

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t filled = 0; filled < count;) {
    const ssize_t got = TEMP_FAILURE_RETRY(::getrandom(bytes.data() + filled, count - filled, 0));
    if (got < 0) std::abort();  // Going on with a guessable key would be worse.
    filled += got;
  }
  return bytes;
}

std::uint64_t random_id() {
  std::uint64_t id = 0;
  std::memcpy(&id, random_bytes(sizeof id).data(), sizeof id);
  return (id >> 1) | 1;
}

}  // namespace gleaner
