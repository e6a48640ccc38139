#include "wire/stream.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

namespace gleaner::wire {
namespace {

class LocalStream final : public Stream {
 public:
  explicit LocalStream(Fd socket) : socket_(std::move(socket)) {}

  int fd() const override { return socket_.get(); }
  const Peer& peer() const override { return peer_; }

  Result<Wait> handshake() override {
    ucred caller{};
    socklen_t size = sizeof caller;
    if (::getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0) return system_error("identify the caller");
    peer_.uid = caller.uid;
    return Wait::none;
  }

  Result<Progress> read(std::span<char> buffer) override {
    const ssize_t count = TEMP_FAILURE_RETRY(::recv(fd(), buffer.data(), buffer.size(), MSG_DONTWAIT));
    return outcome(count, Wait::readable);
  }

  Result<Progress> write(std::string_view bytes) override {
    const ssize_t count = TEMP_FAILURE_RETRY(::send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
    return outcome(count, Wait::writable);
  }

 private:
  static Result<Progress> outcome(ssize_t count, Wait wait) {
    if (count > 0) return Progress{static_cast<std::size_t>(count)};
    if (count < 0 && errno == EAGAIN) return Progress{0, wait};
    if (count == 0 || errno == EPIPE || errno == ECONNRESET) return link_closed();
    return system_error("use a socket");
  }

  Fd socket_;
  Peer peer_;
};

}  // namespace

bool Peer::has(Role role) const { return std::ranges::find(roles, role) != roles.end(); }

Diagnostic link_closed() { return {.cause = "the peer closed the link", .code = ECONNRESET}; }

StreamPtr local_stream(Fd socket) { return std::make_unique<LocalStream>(std::move(socket)); }

}  // namespace gleaner::wire
