// startd/daemon.h: the startd, which offers a workstation's slots, runs jobs in them, and yields to the owner.
#pragma once

#include "wire/daemon.h"

namespace gleaner::startd {

int run(wire::Daemon& daemon);

}  // namespace gleaner::startd
