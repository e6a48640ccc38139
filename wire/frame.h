// wire/frame.h: how messages are laid out on a link.
// A frame is a 4-byte length, a 1-byte channel and an 8-byte id, little-endian, and then a Protobuf message.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace google::protobuf {
class MessageLite;
}

namespace gleaner::wire {

using Message = google::protobuf::MessageLite;

inline constexpr std::uint32_t kOldestVersion = 1;
inline constexpr std::uint32_t kNewestVersion = 1;

inline constexpr std::size_t kFrameHeaderBytes = 13;
inline constexpr std::size_t kMaxFrameBytes = std::size_t{16} << 20;
// Senders of many items or of file data start a new message at about this size.
inline constexpr std::size_t kBatchBytes = std::size_t{256} << 10;

// Says which message type a frame holds.
enum class Channel : std::uint8_t {
  hello = 0,
  ping = 1,
  failure = 2,
  main = 3,  // The link's own envelope: ToCollector, FromSchedd and so on.
  attach = 4,
  transfer = 5,
  files = 6,
  images = 7,
  enrolment = 8,
};

struct Frame {
  Channel channel = Channel::main;
  std::uint64_t id = 0;  // A reply carries its request's.
  std::string payload;

  // Gives the peer's diagnostic if this is a failure frame.
  Status parse(Message& message) const;
};

Frame make_frame(const Message& message, Channel channel = Channel::main, std::uint64_t id = 0);
Frame failure_frame(const Diagnostic& problem, std::uint64_t id = 0);

void append_frame(std::string& out, const Frame& frame);
// Takes one frame off the front of `bytes`, if a whole one is there. An oversized one is refused from its header.
Result<std::optional<Frame>> take_frame(std::string_view& bytes);

}  // namespace gleaner::wire
