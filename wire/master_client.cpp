#include "wire/master_client.h"

#include "wire/blocking_link.h"
#include "wire/client.h"

namespace gleaner::wire {

Result<pb::FromMaster> ask_master(const config::Config& config, const pb::ToMaster& request) {
  TRY_ASSIGN(const auto link, BlockingLink::to_local(socket_path(config, "master"), "master", 1min));
  pb::FromMaster reply;
  TRY(link->call(request, reply));
  return reply;
}

}  // namespace gleaner::wire
