#include "base/checksum.h"

#include <xxhash.h>

#include <iterator>

#include "base/digest.h"

namespace gleaner {

std::string checksum(std::string_view data) {
  XXH128_canonical_t bytes;
  XXH128_canonicalFromHash(&bytes, XXH3_128bits(data.data(), data.size()));
  return {std::begin(bytes.digest), std::end(bytes.digest)};
}

bool is_name_of(std::string_view name, std::string_view data) {
  return name == (name.size() == kChecksumBytes ? checksum(data) : sha256(data));
}

}  // namespace gleaner
