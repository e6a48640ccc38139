// base/random.h: unguessable values from the kernel, for keys and ids.
#pragma once

#include <cstdint>
#include <string>

namespace gleaner {

std::string random_bytes(std::size_t count);
std::uint64_t random_id();  // Positive as a signed number, so that SQLite and ClassAds can hold it.

}  // namespace gleaner
