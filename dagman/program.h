// dagman/program.h: condor_dagman, from its start as a job to its exit status.
#pragma once

#include "dagman/options.h"

namespace gleaner::dagman {

// Starts the DAG, or goes on with it if this job had started it. Should it be unable to go on, as when its disk is
// full, it holds its job with the reason.
Result<int> manage_dag(const Options& options, const config::Config& config);

}  // namespace gleaner::dagman
