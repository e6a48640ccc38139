// collector/tokens.h: making a token, for the collector and for `gleaner init` while that is not running.
#pragma once

#include <string>
#include <vector>

#include "collector/roster.h"
#include "config/config.h"

namespace gleaner::collector {

// Where other hosts may find this manager, as HOST:PORT: MANAGER_ADDRESSES, or else what it listens on.
Result<std::vector<std::string>> manager_addresses(const config::Config& config);

// Adds it to the roster. The answer has its record and its text.
Result<pb::FromRegistrar> make_token(Roster& roster, const pb::ToRegistrar::NewToken& request,
                                     const config::Config& config, const std::string& fingerprint);

}  // namespace gleaner::collector
