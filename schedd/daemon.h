// schedd/daemon.h: the schedd, which keeps a submit host's queue and history and runs its jobs on claimed slots.
#pragma once

#include "wire/daemon.h"

namespace gleaner::schedd {

int run(wire::Daemon& daemon);

}  // namespace gleaner::schedd
