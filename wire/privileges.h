// wire/privileges.h: doing without root, for a process that needed it only to read this host's keys.
#pragma once

#include <sys/types.h>

#include <set>

#include "config/config.h"

namespace gleaner::wire {

// If this is root and MANAGER_USER exists, becomes that user for good. `own_folder`, if open, is given to it.
Status give_up_root(const config::Config& config, int own_folder = -1);

// Root, whoever started the daemon, and QUEUE_SUPER_USERS. Not MANAGER_USER, which several daemons share.
std::set<uid_t> administrators(const config::Config& config, uid_t starter);

}  // namespace gleaner::wire
