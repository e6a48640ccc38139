// tools/torque/depend.h: from `qsub -W depend=` to the schedd's dependencies.
#pragma once

#include "job/dependencies.h"
#include "tools/torque/jobs.h"

namespace gleaner::tools::torque {

// "afterok:12.host:13.host,afteranyarray:14[][5]". Refuses a job that neither the queue nor the history has.
Result<std::vector<job::Dependency>> resolve_depend(Server& server, std::string_view list, bool for_array);

}  // namespace gleaner::tools::torque
