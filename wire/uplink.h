// wire/uplink.h: a link to another host's daemon that dials again, with growing pauses, whenever it is lost.
#pragma once

#include <memory>

#include "wire/link.h"
#include "wire/sockets.h"

namespace gleaner::wire {

class Uplink {
 public:
  struct Target {
    Address address;
    Service service = Service::collector;
    std::string host;  // The name that its certificate must bear. Empty: any with the right role.
  };

  // `opened` is called for each new link, which starts from nothing, and `closed` each time an open one is lost.
  Uplink(Loop& loop, Credentials credentials, Target target, Link::Handlers handlers);
  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;
  ~Uplink();

  // For this link and the next. Without it, the peer's patience is kept to, between links too.
  void set_patience(Patience patience);
  bool connected() const;
  bool congested() const;
  void send(const Message& message, std::uint64_t id = 0);  // Dropped while not connected.

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace gleaner::wire
