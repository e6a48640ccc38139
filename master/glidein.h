// master/glidein.h: workstations that live for a while inside another batch system's jobs.
#pragma once

#include "master/host_command.h"

namespace gleaner::master {

// `gleaner glidein`: queues them.
Status submit_glideins(const Choices& choices);
// What each of those jobs runs, with the token on its standard input. It leaves nothing on the node.
Status run_glidein(const Choices& choices);

}  // namespace gleaner::master
