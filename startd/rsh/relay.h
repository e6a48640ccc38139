// startd/rsh/relay.h: carries standard streams over a link, both ways at once and in bounded memory.
#pragma once

#include <array>
#include <optional>

#include "base/clock.h"
#include "base/fd.h"
#include "wire/connection.h"

namespace gleaner::rsh {

inline constexpr int kOwnFailure = 255;  // The exit status when the command could not be run, as with ssh.

class Relay {
 public:
  using Streams = std::array<Fd, 3>;  // By number. One that is not carried this way is empty.

  explicit Relay(wire::StreamPtr stream) : connection_(std::move(stream)) {}

  void send(const wire::Message& message);
  Status receive(wire::Message& message);

  // Sends what `sources` give, and writes to `sinks` what arrives. Gives the exit status that the peer sends, or
  // nothing once the sources have ended and `exit_event` is readable.
  Result<std::optional<int>> carry(Streams sources, Streams sinks, int exit_event = -1);
  // Sends the exit status, and waits until the caller has it.
  void finish(int status);

 private:
  Result<bool> exchange();
  Status wait_for_peer(Time deadline);

  wire::Connection connection_;
};

}  // namespace gleaner::rsh
