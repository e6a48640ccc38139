// wire/frame_header.h: a frame's header alone, for those who move its payload without copying it.
#pragma once

#include <optional>

#include "wire/frame.h"

namespace gleaner::wire {

struct FrameHeader {
  std::size_t payload_bytes = 0;
  Channel channel = Channel::main;
  std::uint64_t id = 0;
};

void append_header(std::string& out, const Frame& frame);
// Nothing until `bytes` holds a whole one.
std::optional<FrameHeader> peek_header(std::string_view bytes);

}  // namespace gleaner::wire
