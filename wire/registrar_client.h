// wire/registrar_client.h: a blocking call about the pool's hosts to this host's collector, for administrators' tools.
#pragma once

#include <cstdint>

#include "config/config.h"
#include "wire/enrol.pb.h"

namespace gleaner::wire {

inline constexpr std::int64_t kUsualTokenSeconds = 86400;

Result<pb::FromRegistrar> ask_registrar(const config::Config& config, const pb::ToRegistrar& request);

}  // namespace gleaner::wire
