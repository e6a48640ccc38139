#include "wire/connection.h"

#include <fmt/core.h>

#include <array>

#include "wire/common.pb.h"

namespace gleaner::wire {
namespace {

constexpr std::size_t kMaxHelloBytes = 1024;
constexpr std::size_t kKeptBufferBytes = 4096;  // An idle link holds no more than this.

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

Status Connection::flush() {
  TRY_ASSIGN(const bool shaken, shake_hands());
  if (!shaken) return {};
  wants_to_write_ = false;
  while (queued() > 0) {
    TRY_ASSIGN(const Stream::Progress progress, stream_->write(std::string_view(out_).substr(out_start_)));
    out_start_ += progress.bytes;
    if (progress.wait != Stream::Wait::none) {
      wants_to_write_ = progress.wait == Stream::Wait::writable;
      break;
    }
  }
  compact(out_, out_start_);
  return {};
}

Result<bool> Connection::fill() {
  TRY_ASSIGN(const bool shaken, shake_hands());
  if (!shaken) return false;
  std::array<char, std::size_t{32} << 10> buffer;
  TRY_ASSIGN(const Stream::Progress progress, stream_->read(buffer));
  if (progress.wait == Stream::Wait::writable) wants_to_write_ = true;
  in_.append(buffer.data(), progress.bytes);
  return progress.bytes > 0;
}

Result<std::optional<Frame>> Connection::next() {
  for (;;) {
    std::string_view unread = std::string_view(in_).substr(in_start_);
    TRY_ASSIGN(std::optional<Frame> frame, take_frame(unread));
    in_start_ = in_.size() - unread.size();
    if (!frame) {
      if (!agreed_ && unread.size() > kMaxHelloBytes) TRY(agree({}));
      if (in_start_ > 0) compact(in_, in_start_);
      return frame;
    }
    if (!agreed_) {
      TRY(agree(*frame));
    } else if (frame->channel != Channel::ping) {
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
