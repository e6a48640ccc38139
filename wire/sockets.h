// wire/sockets.h: making sockets, and routing them. A host has one TCP port: each connection opens with a fixed
// preamble that names a daemon, and the listener hands the socket to that daemon before any handshake.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/fd.h"

namespace gleaner::wire {

inline constexpr std::uint16_t kDefaultPort = 9618;

struct Address {
  std::string host;
  std::uint16_t port = kDefaultPort;

  std::string text() const;
  bool operator==(const Address&) const = default;
};
// HOST, HOST:PORT or [IPV6]:PORT, with or without <> around it.
Result<Address> parse_address(std::string_view text, std::uint16_t usual_port = kDefaultPort);

// Workstations dial `schedd`. `queue` is the same daemon, for tools on other submit hosts.
enum class Service : std::uint8_t { collector = 1, schedd = 2, shadow = 3, enrolment = 4, queue = 5 };

struct Route {
  Service service = Service::collector;
  uid_t user = 0;  // Whose shadow.

  bool operator==(const Route&) const = default;
};
inline constexpr std::size_t kPreambleBytes = 12;
std::string encode_preamble(const Route& route);
Result<Route> decode_preamble(std::string_view bytes);

// All of these sockets are non-blocking. A Unix socket's path may be of any length.
Result<Fd> listen_tcp(const Address& address);  // Port 0: any free one. An empty host: every interface.
Result<std::uint16_t> port_of(int socket);
// The IP addresses of a connection's two ends. Empty if it has none.
std::string own_ip(int socket);
std::string peer_ip(int socket);
Result<Fd> listen_local(const std::string& path);  // Anyone may connect. Replaces a stale socket.
Result<Fd> connect_local(const std::string& path);
// Resolves, connects and sends the preamble. Blocks until the deadline, or until `cancel_fd` is readable.
Result<Fd> connect_tcp(const Address& address, const Route& route, Time deadline, int cancel_fd = -1);
// Nothing if no connection is waiting. Out of descriptors, it turns the caller away rather than leave it waiting.
std::optional<Fd> accept_connection(int listener);
Result<std::pair<Fd, Fd>> local_stream_pair();

// A handover channel carries routed sockets from one process to another.
Result<std::pair<Fd, Fd>> handover_pair();
struct RoutedSocket {
  Route route;
  Fd socket;
};
// Fails, rather than waits, if the receiver is far behind.
Status hand_over(int channel, const Route& route, int socket);
// Nothing if none is waiting. Fails once the other end is closed.
Result<std::optional<RoutedSocket>> take_over(int channel);

// Waits for `events` on a descriptor. Fails with ETIMEDOUT, or with ECANCELED once `cancel_fd` is readable.
Status wait_for(int fd, short events, Time deadline, int cancel_fd = -1);

}  // namespace gleaner::wire
