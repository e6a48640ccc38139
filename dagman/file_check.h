// dagman/file_check.h: whether the descriptions, scripts and sub-DAGs of the nodes that are still to run are there.
#pragma once

#include "dagman/options.h"

namespace gleaner::dagman {

// A missing file is refused, unless the options allow it, a script runs before it is needed, or it is a sub-DAG that
// follows other nodes. Then it adds to the DAG's warnings.
Status check_files(Dag& dag, const Options& options);

}  // namespace gleaner::dagman
