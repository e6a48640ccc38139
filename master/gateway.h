// master/gateway.h: how tools, which hold no key, read from daemons on other hosts.
// The master starts one short-lived process for each such tool. It proves to be this host, and passes on only
// questions.
#pragma once

#include <sys/types.h>

#include <list>

#include "base/process.h"
#include "wire/loop.h"

namespace gleaner::master {

inline constexpr std::size_t kMaxGatewaysPerUser = 32;
inline constexpr std::size_t kMaxGateways = 256;

// The master's side.
class Gateways {
 public:
  Gateways(wire::Loop& loop, Fd listener);
  // False if that process, which has ended, was no gateway.
  bool reap(pid_t pid);

 private:
  struct Running {
    uid_t user;
    Child process;
  };
  void accept();

  Fd listener_;
  wire::Watch watch_;
  std::list<Running> running_;
};

// `gleanerd gateway`, whose standard input is the tool's socket.
int run_gateway();

}  // namespace gleaner::master
