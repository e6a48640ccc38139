#include "master/router.h"

#include <sys/socket.h>

#include <array>

#include "base/log.h"

namespace gleaner::master {

Router::Router(wire::Loop& loop, Fd listener, Deliver deliver, Limits limits)
    : loop_(loop),
      listener_(std::move(listener)),
      deliver_(std::move(deliver)),
      limits_(limits),
      watch_(loop, listener_.get()) {
  watch_.whenever_readable([this] { accept(); });
}

void Router::accept() {
  std::optional<Fd> socket = wire::accept_connection(listener_.get());
  if (!socket) return;
  if (callers_.size() >= limits_.pending) callers_.erase(callers_.begin());
  const std::uint64_t number = next_number_++;
  Caller& caller = callers_.try_emplace(number, loop_, std::move(*socket)).first->second;
  caller.deadline.after(limits_.preamble_time, [this, number] { callers_.erase(number); });
  read(number);
}

void Router::read(std::uint64_t number) {
  Caller& caller = callers_.at(number);
  std::array<char, wire::kPreambleBytes> bytes{};
  const ssize_t count = ::recv(caller.socket.get(), bytes.data(), bytes.size() - caller.preamble.size(), 0);
  if (count > 0) caller.preamble.append(bytes.data(), count);

  if (caller.preamble.size() == bytes.size()) {
    const Result<wire::Route> route = wire::decode_preamble(caller.preamble);
    const Status delivered = route ? deliver_(*route, caller.socket.get()) : Status(route.error());
    // Anyone on the network can cause this, so it is no warning.
    if (!delivered) log::debug("dropped a connection: {}", one_line(delivered.error()));
  } else if (count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR))) {
    caller.watch.when_readable([this, number] { read(number); });
    return;
  }
  callers_.erase(number);
}

}  // namespace gleaner::master
