// wire/blocking_link.h: framed messages to and from one peer, for a thread that has nothing else to do.
#pragma once

#include "base/clock.h"
#include "wire/connection.h"

namespace gleaner::wire {

class BlockingLink {
 public:
  // A call fails after `patience` without progress, or as soon as `cancel_fd` is readable.
  BlockingLink(StreamPtr stream, Duration patience, int cancel_fd = -1);
  // `daemon` is its name in error messages.
  static Result<std::unique_ptr<BlockingLink>> to_local(const std::string& socket_path, std::string_view daemon,
                                                        Duration patience);

  // Returns once the frame is on its way. Replies that arrive meanwhile are kept, so requests can be pipelined.
  Status send(const Frame& frame);
  Result<Frame> receive();
  Status receive(Message& reply);
  Status call(const Message& request, Message& reply);

 private:
  Status flush();
  Status wait();
  Diagnostic explain(const Diagnostic& problem) const;

  Connection connection_;
  Duration patience_;
  int cancel_fd_;
  std::string daemon_;
};

}  // namespace gleaner::wire
