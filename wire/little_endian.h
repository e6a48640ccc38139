// wire/little_endian.h: the fixed-width numbers of frame headers and preambles.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gleaner::wire {

inline void append_number(std::string& out, std::uint64_t value, int bytes) {
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(value >> (8 * i));
}

inline std::uint64_t read_number(std::string_view bytes) {
  std::uint64_t value = 0;
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) value = value << 8 | static_cast<unsigned char>(*byte);
  return value;
}

}  // namespace gleaner::wire
