// master/pool.h: starting a whole pool on this machine, for the life of one command or to keep.
#pragma once

#include <string>
#include <vector>

#include "master/pool_dir.h"

namespace gleaner::master {

// Returns the command's exit status, as a shell gives it. Nothing of the pool or the command is left.
// With `own_folder` the command starts in an empty folder, and otherwise in the current one.
Result<int> run_pool(const PoolShape& shape, bool own_folder, const std::vector<std::string>& command);

// Returns once the personal pool is ready, and leaves it running.
Status start_personal_pool(const PoolShape& shape);

// To standard error.
void complain(const Diagnostic& problem, std::string_view severity);

}  // namespace gleaner::master
