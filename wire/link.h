// wire/link.h: framed messages to and from one peer, on a Loop.
// A link agrees on a protocol version, drops a peer that is slow to start or (over TCP) silent, and bounds what it
// queues. Handlers never run inside send(), nor after the Link is destroyed; a handler may destroy it.
#pragma once

#include <functional>
#include <memory>

#include "wire/frame.h"
#include "wire/loop.h"
#include "wire/patience.h"
#include "wire/stream.h"

namespace gleaner::wire {

inline constexpr std::size_t kCongestedBytes = std::size_t{1} << 20;
// A peer that lets this much pile up unread is dropped.
inline constexpr std::size_t kMaxQueuedBytes = std::size_t{256} << 20;

class Link {
 public:
  struct Handlers {
    std::function<void(Frame)> frame;
    std::function<void(const Diagnostic&)> closed;  // Once. Nothing follows it.
    Callback opened;                                // The peer is known. Comes before any frame.
    Callback drained;                               // The link was congested, and is no longer.
  };
  enum class Pings { no, yes };  // Both ends must agree. Links between daemons over TCP ping.

  Link(Loop& loop, StreamPtr stream, Handlers handlers, Pings pings = Pings::no);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();  // Sends what it can without waiting.

  const Peer& peer() const;
  // Queues a frame. All that is queued in one turn of the loop goes out together.
  void send(const Frame& frame);
  void send(const Message& message, std::uint64_t id = 0) { send(make_frame(message, Channel::main, id)); }
  void refuse(const Diagnostic& problem, std::uint64_t id = 0) { send(failure_frame(problem, id)); }
  // A sender of many frames stops while this holds, and goes on when `drained` is called.
  bool congested() const;
  // A receiver that can't keep up stops reading, and the kernel then slows the sender.
  void pause();
  void resume();
  // Pings tell the peer of it, and both ends keep to the less patient one's.
  void set_patience(Patience patience);
  Patience patience() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace gleaner::wire
