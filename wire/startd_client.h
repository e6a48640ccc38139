// wire/startd_client.h: a tool's requests of a workstation.
#pragma once

#include <string>

#include "config/config.h"
#include "wire/startd.pb.h"

namespace gleaner::wire {

// Asks a startd of this host, by its local name if it has one. Gives the words for the user.
Result<std::string> ask_as_owner(const config::Config& config, const std::string& local_name,
                                 const pb::OwnerRequest& request);

// Reaches any workstation, through the collector, and returns once it has acted.
Status command_workstation(const config::Config& config, const std::string& host, const pb::AdminRequest& request);

}  // namespace gleaner::wire
