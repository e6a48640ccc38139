// web/errands.h: requests that need a user's rights. Each is carried out by a process of its own that runs as that
// user with no capabilities, so the kernel decides which files it reads and the schedd which jobs it changes.
// The process is this program, started as `gleaner-web errand METHOD TARGET` with the request's body as its input.
// Its user controls it, so the server takes only a status, one of three harmless types, and bytes from it.
#pragma once

#include <list>
#include <memory>

#include "base/process.h"
#include "web/connection.h"

namespace gleaner::web {

inline constexpr std::size_t kMaxErrandsPerUser = 16;
inline constexpr std::size_t kMaxErrands = 128;  // With the connections, within the usual 1,024 descriptors.
// To begin its answer, and then for any progress.
inline constexpr Duration kErrandPatience = 300s;

// The line that an errand writes before the `length` bytes of its answer.
std::string errand_head(const Response& response, std::uint64_t length);

class Errands {
 public:
  explicit Errands(wire::Loop& loop) : loop_(loop) {}
  // The connection must not outlive this.
  Status start(const Account& user, const Request& request, Connection& connection);

 private:
  struct Process {
    Process(wire::Loop& loop, uid_t uid, Child started)
        : user(uid), child(std::move(started)), ended(loop, child.pidfd()), overdue(loop) {}

    uid_t user;
    Child child;
    wire::Watch ended;
    wire::Timer overdue;
  };
  class Relay;

  wire::Loop& loop_;
  std::list<std::shared_ptr<Process>> processes_;  // Until they end: waiting for one could stall the server.
};

}  // namespace gleaner::web
