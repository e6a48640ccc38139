#include "wire/connection.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "wire/common.pb.h"
#include "wire/frame_header.h"

namespace gleaner::wire {
namespace {

constexpr std::size_t kMaxHelloBytes = 1024;
constexpr std::size_t kKeptBufferBytes = 4096;  // An idle link holds no more than this.
constexpr std::size_t kLargeFrameBytes = std::size_t{64} << 10;
constexpr std::size_t kReadBytes = std::size_t{16} << 10;        // TLS gives no more at once.
constexpr std::size_t kMaxReservedBytes = std::size_t{2} << 20;  // On a header's word alone.

// Drops the used front of a buffer, once that is worth the copy.
void compact(std::string& buffer, std::size_t& start) {
  if (start == buffer.size() && buffer.capacity() > kKeptBufferBytes) {
    std::string().swap(buffer);
    start = 0;
  } else if (start >= buffer.size() / 2) {
    buffer.erase(0, std::exchange(start, 0));
  }
}

}  // namespace

Connection::Connection(StreamPtr stream) : stream_(std::move(stream)) {
  pb::Hello hello;
  hello.set_oldest_version(kOldestVersion);
  hello.set_newest_version(kNewestVersion);
  queue(make_frame(hello, Channel::hello));
}

Result<bool> Connection::shake_hands() {
  if (shaken_) return true;
  TRY_ASSIGN(const Stream::Wait wait, stream_->handshake());
  shaken_ = wait == Stream::Wait::none;
  wants_to_write_ = shaken_ || wait == Stream::Wait::writable;
  return shaken_;
}

Result<std::size_t> Connection::write(std::string_view bytes) {
  if (write_failure_) return *write_failure_;
  wants_to_write_ = false;
  std::size_t written = 0;
  while (written < bytes.size()) {
    const Result<Stream::Progress> progress = stream_->write(bytes.substr(written));
    if (!progress) return write_failure_.emplace(progress.error());
    written += progress->bytes;
    if (progress->wait != Stream::Wait::none) {
      wants_to_write_ = progress->wait == Stream::Wait::writable;
      break;
    }
  }
  return written;
}

void Connection::queue(const Frame& frame) {
  std::string_view payload = frame.payload;
  append_header(out_, frame);
  // The owner's next flush() tells of any failure.
  if (payload.size() >= kLargeFrameBytes && agreed_ && flush() && queued() == 0) {
    if (const auto written = write(payload)) payload.remove_prefix(*written);
  }
  out_ += payload;
}

Status Connection::flush() {
  TRY_ASSIGN(const bool shaken, shake_hands());
  if (!shaken) return {};
  TRY_ASSIGN(const std::size_t written, write(std::string_view(out_).substr(out_start_)));
  out_start_ += written;
  compact(out_, out_start_);
  return {};
}

Result<std::size_t> Connection::read(std::span<char> buffer) {
  TRY_ASSIGN(const Stream::Progress progress, stream_->read(buffer));
  if (progress.wait == Stream::Wait::writable) wants_to_write_ = true;
  return progress.bytes;
}

Result<bool> Connection::fill() {
  TRY_ASSIGN(const bool shaken, shake_hands());
  if (!shaken) return false;
  if (large_lacks_ == 0) {
    std::array<char, 2 * kReadBytes> buffer;
    TRY_ASSIGN(const std::size_t count, read(buffer));
    in_.append(buffer.data(), count);
    return count > 0;
  }
  std::string& payload = large_.payload;
  const std::size_t had = payload.size();
  payload.resize(had + std::min(large_lacks_, kReadBytes));
  const Result<std::size_t> count = read(std::span(payload).subspan(had));
  payload.resize(had + (count ? *count : 0));
  TRY(count);
  large_lacks_ -= *count;
  return *count > 0;
}

void Connection::begin_large_frame() {
  const std::optional<FrameHeader> header = peek_header(std::string_view(in_).substr(in_start_));
  if (!header || header->payload_bytes < kLargeFrameBytes || header->channel == Channel::ping) return;
  large_ = {header->channel, header->id};
  large_.payload.reserve(std::min(header->payload_bytes, kMaxReservedBytes));
  large_.payload.append(in_, in_start_ + kFrameHeaderBytes);
  large_lacks_ = header->payload_bytes - large_.payload.size();
  in_start_ = in_.size();
}

Result<std::optional<Frame>> Connection::next() {
  if (large_lacks_ > 0) return std::optional<Frame>();
  if (!large_.payload.empty()) return std::optional(std::exchange(large_, {}));
  for (;;) {
    std::string_view unread = std::string_view(in_).substr(in_start_);
    TRY_ASSIGN(std::optional<Frame> frame, take_frame(unread));
    in_start_ = in_.size() - unread.size();
    if (!frame) {
      if (!agreed_ && unread.size() > kMaxHelloBytes) TRY(agree({}));
      if (agreed_) begin_large_frame();
      if (in_start_ > 0) compact(in_, in_start_);
      return frame;
    }
    if (!agreed_) {
      TRY(agree(*frame));
    } else if (frame->channel == Channel::ping) {
      last_ping_ = frame->id;
    } else {
      return frame;
    }
  }
}

Status Connection::agree(const Frame& hello) {
  pb::Hello theirs;
  if (hello.channel != Channel::hello || !hello.parse(theirs)) {
    return Diagnostic{.cause = "the peer does not speak Gleaner's protocol", .code = EPROTO};
  }
  if (theirs.oldest_version() > kNewestVersion || theirs.newest_version() < kOldestVersion) {
    return Diagnostic{
        .cause = fmt::format("the peer speaks protocol versions {} to {}, and this program {} to {}",
                             theirs.oldest_version(), theirs.newest_version(), kOldestVersion, kNewestVersion),
        .remedy = "upgrade Gleaner on the older side",
        .code = EPROTONOSUPPORT};
  }
  agreed_ = true;
  return {};
}

}  // namespace gleaner::wire
