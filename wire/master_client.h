// wire/master_client.h: a blocking call to this host's master, for its administrator's tools.
#pragma once

#include "config/config.h"
#include "wire/master.pb.h"

namespace gleaner::wire {

// Fails with ENOENT or ECONNREFUSED if no master is running.
Result<pb::FromMaster> ask_master(const config::Config& config, const pb::ToMaster& request);

}  // namespace gleaner::wire
