// base/checksum.h: XXH3-128, which finds accidental damage at the speed of memory, and proves nothing against a forger.
// It is in the library gleaner_digest.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gleaner {

inline constexpr std::size_t kChecksumBytes = 16;

std::string checksum(std::string_view data);
// Whether `name` is the checksum or the SHA-256 digest of `data`. Its length says which.
bool is_name_of(std::string_view name, std::string_view data);

}  // namespace gleaner
