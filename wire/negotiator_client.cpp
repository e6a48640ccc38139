#include "wire/negotiator_client.h"

#include <algorithm>

#include "base/text.h"
#include "wire/blocking_link.h"
#include "wire/client.h"

namespace gleaner::wire {

Result<pb::FromNegotiator> ask_negotiator(const config::Config& config, const pb::ToNegotiator& request) {
  if (std::ranges::count(split(upper(config.text("DAEMON_LIST"))), "NEGOTIATOR") == 0) {
    return Diagnostic{"this host is not the pool's manager", "run the command on " + config.text("CONDOR_HOST")};
  }
  TRY_ASSIGN(const auto link, BlockingLink::to_local(socket_path(config, "negotiator"), "negotiator", 1min));
  pb::FromNegotiator reply;
  TRY(link->call(request, reply));
  return reply;
}

}  // namespace gleaner::wire
