// wire/negotiator_client.h: a tool's request of the negotiator, which must be on this host.
#pragma once

#include "config/config.h"
#include "wire/negotiator.pb.h"

namespace gleaner::wire {

Result<pb::FromNegotiator> ask_negotiator(const config::Config& config, const pb::ToNegotiator& request);

}  // namespace gleaner::wire
