// collector/daemon.h: the collector, which holds the pool's live ads and passes matches on.
#pragma once

#include "wire/daemon.h"

namespace gleaner::collector {

// Serves until the daemon is stopped, and gives its exit status.
int run(wire::Daemon& daemon);

}  // namespace gleaner::collector
