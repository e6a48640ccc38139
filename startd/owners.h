// startd/owners.h: who may use `gleaner owner` on this machine.
#pragma once

#include <sys/types.h>

#include <functional>

#include "config/config.h"

namespace gleaner::startd {

// Whether the user has a session at one of this machine's own screens, as logind tells.
bool sits_at_this_machine(uid_t user);

// Anyone may look, but for jobs.
Status check_may_look(uid_t user, const config::Config& config);
// Administrators may, and MACHINE_OWNERS; or if that names nobody, whoever sits at the machine.
Status check_may_change(uid_t user, const config::Config& config,
                        const std::function<bool(uid_t)>& sits_here = sits_at_this_machine);

}  // namespace gleaner::startd
