// tests/simulation/network.h: models of wire::Link, Uplink and Publisher.
//
// A link is an ordered stream each way, so a message is never lost, overtaken or repeated within one. Instead:
//   lost      A break loses any suffix of what is under way, each way. Each end learns of it in its own time, perhaps
//             only from the silence, and until then it talks to nobody.
//   late      Any message may be held up for seconds, with all behind it. A partition holds up one direction or both
//             until it heals, or until the silence ends the link. So an old link's words may follow a new link's.
//   repeated  The product repeats itself after a redial. The collector and the starters also repeat what they like.
#pragma once

#include <deque>
#include <optional>

#include "tests/simulation/world.h"
#include "wire/collector.pb.h"
#include "wire/patience.h"
#include "wire/published_ads.h"

namespace gleaner::simulation {

using Message = google::protobuf::MessageLite;

class Network;

// One end of a link.
struct Socket {
  struct Handlers {
    Callback opened;
    std::function<void(const std::string&)> message;
    Callback closed;
  };
  struct Packet {
    enum class Kind { hello, message, end };
    Kind kind;
    Duration due;
    std::string bytes;
  };

  Network& network;
  Host &host, &remote;
  std::uint64_t number = 0;  // Rises in the order in which links are accepted.
  Socket* peer = nullptr;
  Handlers handlers;
  std::deque<Packet> inbox;
  wire::Patience patience;
  bool open = true, greeted = true;
  bool severed = false;  // Nothing more is added to its inbox.
};

template <class Parsed>
Parsed parse(const std::string& bytes) {
  Parsed message;
  if (!message.ParseFromString(bytes)) throw Violation("a message can't be parsed");
  return message;
}

// Closes its socket when it goes.
class Link {
 public:
  Link(Socket& socket, Socket::Handlers handlers) : socket_(socket) { socket.handlers = std::move(handlers); }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  void send(const Message& message);
  void set_patience(wire::Patience patience) { socket_.patience = socket_.peer->patience = patience; }

 private:
  Socket& socket_;
};

class Network {
 public:
  explicit Network(World& world);

  // A host has one daemon that is dialled. With no callback, it is down.
  void listen(const Host& host, std::function<void(Socket&)> accept) { listeners_[host.name] = std::move(accept); }
  Socket* dial(Host& from, Host& to);  // Null if it can't be reached.
  std::pair<Socket&, Socket&> connect(Host& from, Host& to);
  void send(Socket& from, Socket::Packet::Kind kind, std::string bytes = {});
  void close(Socket& socket);
  bool is_clear(const Host& from, const Host& to) const { return wait_between(from, to) <= 0s; }

  void partition(const Host& from, const Host& to, Duration time);
  void break_a_link();
  void break_links_of(const Host& host);
  // Faults at random times would seldom fall between two steps of a protocol.
  void after_messages(std::size_t count, Callback callback) { triggers_.emplace(delivered_ + count, callback); }

 private:
  Duration wait_between(const Host& from, const Host& to) const;
  Duration silence_for(const Socket& socket);
  void deliver(Socket& socket);
  void break_link(Socket& socket);
  void give_up_after(Socket& socket, Duration delay);
  void fail(Socket& socket);

  World& world_;
  Duration latency_;
  std::deque<Socket> sockets_;
  std::map<std::string, std::function<void(Socket&)>> listeners_;
  std::map<std::pair<std::string, std::string>, Duration> partitions_;
  std::size_t delivered_ = 0;
  std::multimap<std::size_t, Callback> triggers_;
};

class Uplink {
 public:
  Uplink(Network& network, Host& from, Host& to, Socket::Handlers handlers);

  bool connected() const { return link_.has_value(); }
  void send(const Message& message) {
    if (link_) link_->send(message);
  }
  void set_patience(wire::Patience patience) {
    patience_ = patience;
    if (link_) link_->set_patience(patience);
  }

 private:
  void dial();
  void dial_later();

  Network& network_;
  Host &from_, &to_;
  Socket::Handlers handlers_;
  Timers timers_;
  wire::Patience patience_;
  Duration pause_{};
  std::optional<Link> link_;
};

class Publisher {
 public:
  Publisher(Network& network, Host& host, Host& manager, Callback connected,
            std::function<void(const pb::FromCollector&)> message);

  wire::PublishedAds& ads() {
    flush_.request();
    return ads_;
  }
  void send(pb::ToCollector message);
  void send(pb::Answer answer);

 private:
  void flush();

  wire::PublishedAds ads_;
  std::vector<pb::ToCollector> waiting_;
  Soon flush_;
  Uplink uplink_;
};

}  // namespace gleaner::simulation
