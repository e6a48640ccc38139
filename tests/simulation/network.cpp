#include "tests/simulation/network.h"

#include <algorithm>

namespace gleaner::simulation {

using Kind = Socket::Packet::Kind;

Link::~Link() { socket_.network.close(socket_); }

void Link::send(const Message& message) { socket_.network.send(socket_, Kind::message, message.SerializeAsString()); }

Network::Network(World& world) : world_(world), latency_(world.one_of<Duration>({1ms, 30ms, 200ms})) {}

std::pair<Socket&, Socket&> Network::connect(Host& from, Host& to) {
  const std::uint64_t number = sockets_.size() / 2 + 1;
  Socket& near = sockets_.emplace_back(Socket{*this, from, to, number});
  Socket& far = sockets_.emplace_back(Socket{*this, to, from, number, &near});
  near.peer = &far;
  return {near, far};
}

// As in TLS 1.3, the caller's handshake is over first, and its last words travel with its first messages.
Socket* Network::dial(Host& from, Host& to) {
  if (!listeners_[to.name] || !is_clear(from, to) || !is_clear(to, from)) return nullptr;
  const auto ends = connect(from, to);
  Socket& far = ends.second;
  world_.note(from.name, "dials {}: link {}", to.name, far.number);
  far.greeted = false;
  listeners_[to.name](far);
  send(ends.first, Kind::hello);
  world_.after(far.patience.for_handshake(), [this, &far] {
    if (!far.greeted) give_up_after(far, 0s);
  });
  return &ends.first;
}

void Network::send(Socket& from, Kind kind, std::string bytes) {
  Socket& to = *from.peer;
  if (!from.open || !to.open || to.severed) return;
  if (world_.traced()) world_.digest(bytes);
  const bool held_up = world_.unlucky(kind == Kind::hello ? 8 : 50);
  const Duration delay = world_.between(0ms, held_up ? 10s : world_.stormy() ? latency_ : 1ms);
  const Duration due = std::max(world_.now() + delay, to.inbox.empty() ? 0s : to.inbox.back().due);
  to.inbox.push_back({kind, due, std::move(bytes)});
  world_.after(due - world_.now(), [this, &to] { deliver(to); });
  // The sender may lose patience meanwhile, and its kernel still delivers.
  if (held_up && &from.host != &to.host && world_.one_in(3)) give_up_after(from, world_.between(0s, delay));
}

void Network::close(Socket& socket) {
  send(socket, Kind::end);
  socket.open = false;
  socket.inbox.clear();
}

Duration Network::wait_between(const Host& from, const Host& to) const {
  const auto found = partitions_.find({from.name, to.name});
  return std::max(found == partitions_.end() ? 0s : found->second, to.asleep_until) - world_.now();
}

// The last that was heard may be a ping's interval ago.
Duration Network::silence_for(const Socket& socket) {
  return socket.patience.silence() - world_.between(0s, socket.patience.ping_gap());
}

void Network::deliver(Socket& socket) {
  if (socket.inbox.empty() || socket.inbox.front().due > world_.now()) return;
  if (const Duration wait = wait_between(socket.remote, socket.host); wait > 0s) {
    return world_.after(wait + world_.between(0ms, latency_), [this, &socket] { deliver(socket); });
  }
  const Socket::Packet packet = std::move(socket.inbox.front());
  socket.inbox.pop_front();
  if (packet.kind == Kind::end) return fail(socket);
  const classad::FixedTime fixed(socket.host.now().wall);
  if (packet.kind == Kind::message) {
    socket.handlers.message(packet.bytes);
  } else {
    socket.greeted = true;
    socket.handlers.opened();
  }
  for (++delivered_; !triggers_.empty() && triggers_.begin()->first <= delivered_;) {
    world_.after(world_.between(0ms, 2ms), std::move(triggers_.extract(triggers_.begin()).mapped()));
  }
}

void Network::fail(Socket& socket) {
  if (!socket.open) return;
  world_.note(socket.host.name, "loses link {}, to {}", socket.number, socket.remote.name);
  close(socket);
  const classad::FixedTime fixed(socket.host.now().wall);
  socket.handlers.closed();
}

void Network::give_up_after(Socket& socket, Duration delay) {
  world_.after(delay, [this, &socket] {
    const Duration wait = socket.host.asleep_until - world_.now();
    wait > 0s ? give_up_after(socket, wait) : fail(socket);
  });
}

void Network::partition(const Host& from, const Host& to, Duration time) {
  Duration& until = partitions_[{from.name, to.name}];
  until = std::max(until, world_.now() + time);
  for (Socket& socket : sockets_) {
    if (!socket.open || &socket.remote != &from || &socket.host != &to) continue;
    if (const Duration patience = silence_for(socket); patience < time) give_up_after(socket, patience);
  }
}

void Network::break_link(Socket& socket) {
  world_.note("fault", "link {} breaks", socket.number);
  for (Socket* end : {&socket, socket.peer}) {
    end->severed = true;
    end->inbox.resize(world_.below(end->inbox.size() + 1));
    give_up_after(*end, world_.one_in(4) ? silence_for(*end) : world_.between(0s, world_.one_of<Duration>({10ms, 3s})));
  }
}

void Network::break_a_link() {
  std::vector<Socket*> busy, all;
  for (Socket& socket : sockets_) {
    if (!socket.open || socket.severed || &socket.host == &socket.remote) continue;
    all.push_back(&socket);
    if (!socket.inbox.empty()) busy.push_back(&socket);
  }
  if (!all.empty()) break_link(*world_.one_of(busy.empty() || world_.one_in(3) ? all : busy));
}

void Network::break_links_of(const Host& host) {
  for (Socket& socket : sockets_) {
    if (socket.open && !socket.severed && &socket.host == &host && &socket.remote != &host) break_link(socket);
  }
}

Uplink::Uplink(Network& network, Host& from, Host& to, Socket::Handlers handlers)
    : network_(network), from_(from), to_(to), handlers_(std::move(handlers)), timers_(from) {
  dial_later();
}

void Uplink::dial_later() {
  pause_ = std::clamp<Duration>(2 * pause_, 50ms, patience_.longest_pause());
  timers_.after(from_.world.between(pause_ / 2, pause_), [this] { dial(); });
}

void Uplink::dial() {
  Socket* socket = network_.dial(from_, to_);
  if (socket == nullptr) return dial_later();
  pause_ = {};
  link_.emplace(*socket, Socket::Handlers{.message = handlers_.message, .closed = [this] {
                                            link_.reset();
                                            dial_later();
                                            if (handlers_.closed) handlers_.closed();
                                          }});
  link_->set_patience(patience_);
  handlers_.opened();
}

Publisher::Publisher(Network& network, Host& host, Host& manager, Callback connected,
                     std::function<void(const pb::FromCollector&)> message)
    : flush_(host, [this] { flush(); }),
      uplink_(network, host, manager,
              {.opened =
                   [this, connected] {
                     ads().link_opened();
                     waiting_.clear();
                     connected();
                   },
               .message = [message](const std::string& bytes) { message(parse<pb::FromCollector>(bytes)); }}) {}

void Publisher::send(pb::ToCollector message) {
  if (!uplink_.connected()) return;
  waiting_.push_back(std::move(message));
  flush_.request();
}

void Publisher::send(pb::Answer answer) {
  pb::ToCollector message;
  *message.mutable_answer() = std::move(answer);
  send(std::move(message));
}

void Publisher::flush() {
  while (uplink_.connected() && ads_.has_news()) {
    if (const auto batch = ads_.take_batch()) uplink_.send(*batch);
  }
  for (const pb::ToCollector& message : std::exchange(waiting_, {})) uplink_.send(message);
}

}  // namespace gleaner::simulation
