#include "wire/sockets.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <memory>

#include "base/files.h"
#include "base/text.h"
#include "wire/little_endian.h"

namespace gleaner::wire {
namespace {

constexpr std::string_view kMagic = "GLEANR\x01";
constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

void set_option(int socket, int level, int name, int value) { ::setsockopt(socket, level, name, &value, sizeof value); }

// Accepted sockets inherit these from their listener.
Fd tcp_socket(int family) {
  Fd socket(::socket(family, SOCK_STREAM | kSocketFlags, 0));
  if (!socket) return socket;
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPCNT, 6);
  return socket;
}

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

Result<AddressList> resolve(const std::string& host, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); code != 0) {
    return Diagnostic{fmt::format("cannot find the host {}: {}", host, ::gai_strerror(code)),
                      "check its spelling, or give its IP address"};
  }
  return AddressList(found, ::freeaddrinfo);
}

Result<Fd> listen_on(const std::string& host, std::uint16_t port) {
  TRY_ASSIGN(const AddressList found, resolve(host, port));
  Fd socket = tcp_socket(found->ai_family);
  if (socket) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (socket && found->ai_family == AF_INET6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (!socket || ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    const int code = errno;
    return system_error("listen on " + Address{host, port}.text(), code);
  }
  return socket;
}

Result<Fd> connect_to(const addrinfo& address, std::string_view preamble, Time deadline, int cancel_fd) {
  Fd socket = tcp_socket(address.ai_family);
  if (!socket || (::connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return system_error("connect");
  }
  TRY(wait_for(socket.get(), POLLOUT, deadline, cancel_fd));
  // A failed connection's error comes out here, and a new socket always has room for the preamble.
  if (::send(socket.get(), preamble.data(), preamble.size(), MSG_NOSIGNAL) < 0) return system_error("connect");
  return socket;
}

std::string ip_of(int socket, decltype(&::getsockname) ask) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> text{};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (ask(socket, generic, &size) != 0 || address.ss_family == AF_UNIX ||
      ::getnameinfo(generic, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return "";
  }
  constexpr std::string_view kMapped = "::ffff:";  // How a listener for both families sees IPv4.
  const std::string ip = text.data();
  return ip.starts_with(kMapped) && ip.find('.') != std::string::npos ? ip.substr(kMapped.size()) : ip;
}

// sockaddr_un holds only 107 bytes, so a longer path goes by way of its open folder.
struct LocalAddress {
  sockaddr_un address{.sun_family = AF_UNIX};
  Fd folder;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

Result<LocalAddress> local_address(std::string path) {
  LocalAddress local;
  if (path.size() >= sizeof local.address.sun_path) {
    TRY_ASSIGN(local.folder, open_file(std::string(parent_of(path)), O_PATH | O_DIRECTORY));
    path = fmt::format("/proc/self/fd/{}/{}", local.folder.get(), name_of(path));
    if (path.size() >= sizeof local.address.sun_path) return system_error("name a socket", ENAMETOOLONG);
  }
  path.copy(local.address.sun_path, path.size());
  return local;
}

Result<std::pair<Fd, Fd>> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | kSocketFlags, 0, ends.data()) != 0) return system_error("make a socket pair");
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

// A message of one preamble and one descriptor.
struct Handover {
  std::array<char, kPreambleBytes> preamble{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec data{preamble.data(), preamble.size()};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = CMSG_LEN(sizeof(int))};
};

}  // namespace

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

Result<Address> parse_address(std::string_view text, std::uint16_t usual_port) {
  const Diagnostic bad{fmt::format("\"{}\" is not an address", printable(text)), "write HOST or HOST:PORT"};
  std::string_view host = trim(text);
  if (host.starts_with('<') && host.ends_with('>')) host = host.substr(1, host.size() - 2);
  host = host.substr(0, host.find('?'));
  Address address{.port = usual_port};
  const auto colon = host.rfind(':');
  if (colon != std::string_view::npos && (host.find(':') == colon || host[colon - 1] == ']')) {
    const auto port = parse_int(host.substr(colon + 1));
    if (!port || *port < 0 || *port > 65535) return bad;
    address.port = static_cast<std::uint16_t>(*port);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find_first_of(" \t,[]<>") != std::string_view::npos) return bad;
  address.host = host;
  return address;
}

std::string encode_preamble(const Route& route) {
  std::string bytes(kMagic);
  append_number(bytes, static_cast<std::uint8_t>(route.service), 1);
  append_number(bytes, route.user, 4);
  return bytes;
}

Result<Route> decode_preamble(std::string_view bytes) {
  if (bytes.size() == kPreambleBytes && bytes.starts_with(kMagic)) {
    const Route route{static_cast<Service>(bytes[kMagic.size()]),
                      static_cast<uid_t>(read_number(bytes.substr(kMagic.size() + 1)))};
    if (route.service >= Service::collector && route.service <= Service::queue) return route;
  }
  return Diagnostic{.cause = "the caller does not speak Gleaner's protocol", .code = EPROTO};
}

Result<Fd> listen_tcp(const Address& address) {
  if (!address.host.empty()) return listen_on(address.host, address.port);
  auto both_families = listen_on("::", address.port);
  if (both_families || both_families.error().code == EADDRINUSE) return both_families;
  return listen_on("0.0.0.0", address.port);
}

Result<std::uint16_t> port_of(int socket) {
  sockaddr_in6 address{};  // The port is in the same place in both families.
  socklen_t size = sizeof address;
  if (::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return system_error("find a port");
  return ntohs(address.sin6_port);
}

std::string own_ip(int socket) { return ip_of(socket, ::getsockname); }
std::string peer_ip(int socket) { return ip_of(socket, ::getpeername); }

Result<Fd> listen_local(const std::string& path) {
  TRY_ASSIGN(const LocalAddress local, local_address(path));
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  ::unlink(path.c_str());
  if (!socket || ::bind(socket.get(), local.get(), sizeof local.address) != 0 || ::chmod(path.c_str(), 0666) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return system_error("listen at " + path);
  }
  return socket;
}

Result<Fd> connect_local(const std::string& path) {
  TRY_ASSIGN(const LocalAddress local, local_address(path));
  // Blocking at first, so as to wait for room in a full backlog.
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval limit{.tv_sec = 60};
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) != 0 ||
      TEMP_FAILURE_RETRY(::connect(socket.get(), local.get(), sizeof local.address)) != 0) {
    return system_error("connect to " + path);
  }
  set_nonblocking(socket.get());
  return socket;
}

Result<Fd> connect_tcp(const Address& address, const Route& route, Time deadline, int cancel_fd) {
  TRY_ASSIGN(const AddressList found, resolve(address.host, address.port));
  int untried = 0;
  for (const addrinfo* one = found.get(); one != nullptr; one = one->ai_next) ++untried;
  int code = 0;
  for (const addrinfo* one = found.get(); one != nullptr && code != ECANCELED; one = one->ai_next) {
    const Time now = BootClock::now();  // An address that swallows packets must leave time for the others.
    auto socket = connect_to(*one, encode_preamble(route), now + (deadline - now) / untried--, cancel_fd);
    if (socket) return socket;
    code = socket.error().code;
  }
  return system_error("connect to " + address.text(), code);
}

std::optional<Fd> accept_connection(int listener) {
  thread_local Fd reserve(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  Fd socket(::accept4(listener, nullptr, nullptr, kSocketFlags));
  if (socket) return socket;
  if (errno == EMFILE || errno == ENFILE) {
    reserve.reset();
    Fd(::accept4(listener, nullptr, nullptr, kSocketFlags)).reset();
    reserve.reset(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  }
  return std::nullopt;
}

Result<std::pair<Fd, Fd>> local_stream_pair() { return socket_pair(SOCK_STREAM); }

Result<std::pair<Fd, Fd>> handover_pair() { return socket_pair(SOCK_SEQPACKET); }

Status hand_over(int channel, const Route& route, int socket) {
  Handover message;
  encode_preamble(route).copy(message.preamble.data(), kPreambleBytes);
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof socket), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &socket, sizeof socket);
  if (::sendmsg(channel, &message.header, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) return system_error("hand a socket over");
  return {};
}

Result<std::optional<RoutedSocket>> take_over(int channel) {
  for (;;) {
    Handover message;
    const ssize_t size = ::recvmsg(channel, &message.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return std::optional<RoutedSocket>();
    if (size <= 0) return system_error("take a socket over", size == 0 ? ECONNRESET : errno);
    const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) continue;  // We are out of descriptors.
    int received = -1;
    std::memcpy(&received, CMSG_DATA(rights), sizeof received);
    Fd socket(received);
    if (const auto route = decode_preamble({message.preamble.data(), static_cast<std::size_t>(size)})) {
      return std::optional(RoutedSocket{*route, std::move(socket)});
    }
  }
}

Status wait_for(int fd, short events, Time deadline, int cancel_fd) {
  std::array<pollfd, 2> watched{{{fd, events, 0}, {cancel_fd, POLLIN, 0}}};
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - BootClock::now()).count();
    const int ready =
        ::poll(watched.data(), watched.size(), static_cast<int>(std::clamp<std::int64_t>(left, 0, INT_MAX)));
    if (ready < 0 && errno != EINTR) return system_error("wait");
    if (watched[1].revents != 0) return Diagnostic{.cause = "cancelled", .code = ECANCELED};
    if (ready > 0) return {};
    if (left <= 0) return Diagnostic{.cause = "timed out", .code = ETIMEDOUT};
  }
}

}  // namespace gleaner::wire
