#include "wire/blocking_link.h"

#include <fmt/core.h>
#include <poll.h>

#include "wire/sockets.h"

namespace gleaner::wire {

BlockingLink::BlockingLink(StreamPtr stream, Duration patience, int cancel_fd)
    : connection_(std::move(stream)), patience_(patience), cancel_fd_(cancel_fd) {}

Result<std::unique_ptr<BlockingLink>> BlockingLink::to_local(const std::string& socket_path, std::string_view daemon,
                                                             Duration patience) {
  auto socket = connect_local(socket_path);
  if (!socket) {
    const int code = socket.error().code;
    if (code != ENOENT && code != ECONNREFUSED) return socket.error();
    return Diagnostic{.cause = fmt::format("no {} is running here: nothing listens at {}", daemon, socket_path),
                      .remedy = "start a pool with `gleaner pool start`, or set CONDOR_CONFIG to a running pool's file",
                      .code = code};
  }
  auto link = std::make_unique<BlockingLink>(local_stream(std::move(*socket)), patience);
  link->daemon_ = daemon;
  // The greeting goes now: the daemon drops a silent caller, and ours may be waiting for its own input.
  TRY(link->flush());
  return link;
}

Status BlockingLink::send(const Frame& frame) {
  if (frame.payload.size() > kMaxFrameBytes) {
    return Diagnostic{.cause = fmt::format("a request is over the limit of {} bytes", kMaxFrameBytes),
                      .code = EMSGSIZE};
  }
  connection_.queue(frame);
  for (;;) {
    TRY(flush());
    if (connection_.queued() == 0) return {};
    // Keep reading, or both sides could wait for the other to make room.
    const Result<bool> filled = connection_.fill();
    if (!filled) return explain(filled.error());
    if (!*filled) TRY(wait());
  }
}

Result<Frame> BlockingLink::receive() {
  for (;;) {
    TRY_ASSIGN(std::optional<Frame> frame, connection_.next());
    if (frame) return std::move(*frame);
    const Result<bool> filled = connection_.fill();
    if (!filled) return explain(filled.error());
    if (*filled) continue;
    TRY(flush());
    TRY(wait());
  }
}

Status BlockingLink::receive(Message& reply) {
  TRY_ASSIGN(const Frame frame, receive());
  return frame.parse(reply);
}

Status BlockingLink::call(const Message& request, Message& reply) {
  TRY(send(make_frame(request)));
  return receive(reply);
}

Status BlockingLink::flush() {
  const Status flushed = connection_.flush();
  if (flushed) return {};
  // A peer that has left may have said why, in a TLS alert that only a read finds.
  Result<bool> filled = flushed.error().code == ECONNRESET;
  while (filled && *filled) filled = connection_.fill();
  return explain(filled ? flushed.error() : filled.error());
}

Status BlockingLink::wait() {
  const auto events = static_cast<short>(connection_.wants_to_write() ? POLLIN | POLLOUT : POLLIN);
  const Status ready = wait_for(connection_.fd(), events, BootClock::now() + patience_, cancel_fd_);
  return ready ? ready : explain(ready.error());
}

Diagnostic BlockingLink::explain(const Diagnostic& problem) const {
  if (daemon_.empty()) return problem;
  return {.cause = problem.code == ETIMEDOUT
                       ? fmt::format("the {} did not answer in {} s", daemon_, whole_seconds(patience_))
                       : fmt::format("lost the {}: {}", daemon_, problem.cause),
          .remedy = "try again; its log is in the folder that `condor_config_val LOG` names",
          .code = problem.code};
}

}  // namespace gleaner::wire
