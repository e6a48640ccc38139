// wire/connection.h: the part that every kind of link shares: handshake, version agreement, buffering and framing.
// It never waits. Its owner calls it again once the descriptor is ready.
#pragma once

#include "wire/frame.h"
#include "wire/stream.h"

namespace gleaner::wire {

class Connection {
 public:
  explicit Connection(StreamPtr stream);

  int fd() const { return stream_->fd(); }
  const Peer& peer() const { return stream_->peer(); }
  bool agreed() const { return agreed_; }  // The peer is known, and speaks a version that we do.

  // A large frame goes straight to the stream, as far as there is room.
  void queue(const Frame& frame);
  std::size_t queued() const { return out_.size() - out_start_; }
  // Writes as much as the stream takes.
  Status flush();
  bool wants_to_write() const { return wants_to_write_; }

  // Reads some of what has arrived. False if nothing had.
  Result<bool> fill();
  // The next whole frame that fill() has read.
  Result<std::optional<Frame>> next();
  std::uint64_t last_ping() const { return last_ping_; }  // The id of the last that next() passed over.

 private:
  Result<bool> shake_hands();
  Status agree(const Frame& hello);
  Result<std::size_t> write(std::string_view bytes);
  Result<std::size_t> read(std::span<char> buffer);
  void begin_large_frame();

  StreamPtr stream_;
  std::string in_, out_;
  std::size_t in_start_ = 0, out_start_ = 0;
  // A large frame is read into its place, and `in_` is empty meanwhile.
  Frame large_;
  std::size_t large_lacks_ = 0;
  std::uint64_t last_ping_ = 0;
  std::optional<Diagnostic> write_failure_;
  bool shaken_ = false, agreed_ = false, wants_to_write_ = false;
};

}  // namespace gleaner::wire
