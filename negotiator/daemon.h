// negotiator/daemon.h: the negotiator, which follows the collector's ads and matches demand to slots.
#pragma once

#include "wire/daemon.h"

namespace gleaner::negotiator {

// Works until the daemon is stopped, and gives its exit status.
int run(wire::Daemon& daemon);

}  // namespace gleaner::negotiator
