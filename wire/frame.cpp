#include "wire/frame.h"

#include <fmt/core.h>

#include "wire/common.pb.h"
#include "wire/frame_header.h"
#include "wire/little_endian.h"

namespace gleaner::wire {

Status Frame::parse(Message& message) const {
  if (channel != Channel::failure && message.ParseFromString(payload)) return {};
  pb::Failure failure;
  if (channel == Channel::failure && failure.ParseFromString(payload)) {
    return Diagnostic{.cause = failure.cause(), .remedy = failure.remedy(), .code = failure.code()};
  }
  return Diagnostic{.cause = "the peer sent a malformed " + message.GetTypeName(), .code = EPROTO};
}

Frame make_frame(const Message& message, Channel channel, std::uint64_t id) {
  return {channel, id, message.SerializeAsString()};
}

Frame failure_frame(const Diagnostic& problem, std::uint64_t id) {
  pb::Failure failure;
  failure.set_cause(one_line({.cause = problem.cause, .file = problem.file, .line = problem.line}));
  failure.set_remedy(problem.remedy);
  failure.set_code(problem.code);
  return make_frame(failure, Channel::failure, id);
}

void append_header(std::string& out, const Frame& frame) {
  append_number(out, frame.payload.size(), 4);
  append_number(out, static_cast<std::uint8_t>(frame.channel), 1);
  append_number(out, frame.id, 8);
}

std::optional<FrameHeader> peek_header(std::string_view bytes) {
  if (bytes.size() < kFrameHeaderBytes) return std::nullopt;
  return FrameHeader{read_number(bytes.substr(0, 4)), static_cast<Channel>(bytes[4]), read_number(bytes.substr(5, 8))};
}

void append_frame(std::string& out, const Frame& frame) {
  append_header(out, frame);
  out += frame.payload;
}

Result<std::optional<Frame>> take_frame(std::string_view& bytes) {
  const std::optional<FrameHeader> header = peek_header(bytes);
  if (!header) return std::optional<Frame>();
  const std::size_t size = header->payload_bytes;
  if (size > kMaxFrameBytes) {
    return Diagnostic{.cause = fmt::format("a message of {} bytes is over the limit of {}", size, kMaxFrameBytes),
                      .code = EMSGSIZE};
  }
  if (bytes.size() < kFrameHeaderBytes + size) return std::optional<Frame>();
  Frame frame{header->channel, header->id, std::string(bytes.substr(kFrameHeaderBytes, size))};
  bytes.remove_prefix(kFrameHeaderBytes + size);
  return std::optional(std::move(frame));
}

}  // namespace gleaner::wire
