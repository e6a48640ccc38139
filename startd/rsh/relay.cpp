#include "startd/rsh/relay.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "startd/rsh/rsh.pb.h"
#include "wire/sockets.h"

namespace gleaner::rsh {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
// The peer may be suspended for its workstation's owner. If it is evicted, this node ends too.
constexpr Duration kPatience = 24h;

pb::rsh::Chunk read_chunk(Fd& source, std::size_t stream) {
  std::array<char, kChunkBytes> buffer;
  const ssize_t count = std::max<ssize_t>(TEMP_FAILURE_RETRY(::read(source.get(), buffer.data(), buffer.size())), 0);
  if (count == 0) source.reset();
  pb::rsh::Chunk chunk;
  chunk.set_stream(stream);
  chunk.set_data(buffer.data(), count);
  return chunk;
}

// No more than a writable pipe takes without blocking. False if nobody reads it any more.
bool write_some(Fd& sink, std::string& unwritten) {
  const ssize_t count = ::write(sink.get(), unwritten.data(), std::min<std::size_t>(unwritten.size(), PIPE_BUF));
  if (count >= 0) {
    unwritten.erase(0, count);
  } else if (errno != EAGAIN && errno != EINTR) {
    sink.reset();
    unwritten.clear();
  }
  return static_cast<bool>(sink);
}

pb::rsh::Chunk refusal_of(std::uint32_t stream) {
  pb::rsh::Chunk chunk;
  chunk.set_stream(stream);
  chunk.set_unwanted(true);
  return chunk;
}

}  // namespace

// Whether anything has arrived.
Result<bool> Relay::exchange() {
  TRY(connection_.flush());
  return connection_.fill();
}

Status Relay::wait_for_peer(Time deadline) {
  TRY_ASSIGN(const bool arrived, exchange());
  if (arrived) return {};
  TRY(connection_.flush());
  return wire::wait_for(connection_.fd(), POLLIN | (connection_.wants_to_write() ? POLLOUT : 0), deadline);
}

void Relay::send(const wire::Message& message) { connection_.queue(wire::make_frame(message)); }

Status Relay::receive(wire::Message& message) {
  for (const Time deadline = BootClock::now() + kPatience;;) {
    TRY_ASSIGN(const auto frame, connection_.next());
    if (frame) return frame->parse(message);
    TRY(wait_for_peer(deadline));
  }
}

Result<std::optional<int>> Relay::carry(Streams sources, Streams sinks, int exit_event) {
  pb::rsh::Chunk arrived;  // Nothing more is read until its data is written.
  while (true) {
    while (arrived.data().empty()) {
      TRY_ASSIGN(const auto frame, connection_.next());
      if (!frame) {
        TRY_ASSIGN(const bool more, exchange());
        if (more) continue;
        break;
      }
      TRY(frame->parse(arrived));
      if (arrived.exited()) return std::optional<int>(arrived.status());
      if (arrived.stream() >= sinks.size()) return Diagnostic{"the other node sent an unknown stream"};
      if (arrived.data().empty()) (arrived.unwanted() ? sources : sinks)[arrived.stream()].reset();
      if (!sinks[arrived.stream()]) arrived.clear_data();
    }
    TRY(connection_.flush());

    const bool writing = !arrived.data().empty();
    const bool drained = std::ranges::none_of(sources, [](const Fd& source) { return static_cast<bool>(source); });
    const auto events = static_cast<short>((writing ? 0 : POLLIN) | (connection_.wants_to_write() ? POLLOUT : 0));
    const auto source = [&](std::size_t stream) {
      return pollfd{connection_.queued() < kChunkBytes ? sources[stream].get() : -1, POLLIN, 0};
    };
    std::array watched{source(0),
                       source(1),
                       source(2),
                       pollfd{writing ? sinks[arrived.stream()].get() : -1, POLLOUT, 0},
                       pollfd{drained ? exit_event : -1, POLLIN, 0},
                       pollfd{events != 0 ? connection_.fd() : -1, events, 0}};
    ::poll(watched.data(), watched.size(), -1);
    for (std::size_t stream = 0; stream < sources.size(); ++stream) {
      if (watched[stream].revents != 0) send(read_chunk(sources[stream], stream));
    }
    if (watched[3].revents != 0 && !write_some(sinks[arrived.stream()], *arrived.mutable_data())) {
      send(refusal_of(arrived.stream()));
    }
    if (watched[4].revents != 0) return std::optional<int>();
  }
}

// Closing a socket that has unread input would destroy what it has not yet delivered.
void Relay::finish(int status) {
  pb::rsh::Chunk chunk;
  chunk.set_exited(true);
  chunk.set_status(status);
  send(chunk);
  while (receive(chunk)) chunk.Clear();
}

}  // namespace gleaner::rsh
