// master/router.h: the host's one TCP port. Reads each connection's preamble, and no more, and passes the socket on.
// Callers that are slow to send theirs are dropped, the oldest first, so they can't keep others out.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "wire/loop.h"
#include "wire/sockets.h"

namespace gleaner::master {

class Router {
 public:
  struct Limits {
    Duration preamble_time = 10s;
    std::size_t pending = 4096;
  };
  using Deliver = std::function<Status(const wire::Route&, int socket)>;

  Router(wire::Loop& loop, Fd listener, Deliver deliver, Limits limits);

 private:
  struct Caller {
    Caller(wire::Loop& loop, Fd accepted) : socket(std::move(accepted)), watch(loop, socket.get()), deadline(loop) {}

    Fd socket;
    wire::Watch watch;
    wire::Timer deadline;
    std::string preamble;
  };

  void accept();
  void read(std::uint64_t number);

  wire::Loop& loop_;
  Fd listener_;
  Deliver deliver_;
  Limits limits_;
  wire::Watch watch_;
  std::map<std::uint64_t, Caller> callers_;  // In order of arrival.
  std::uint64_t next_number_ = 0;
};

}  // namespace gleaner::master
