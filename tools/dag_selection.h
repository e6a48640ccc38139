// tools/dag_selection.h: to name a DAG's job to condor_q is to name its nodes' jobs too.
#pragma once

#include "wire/client.h"

namespace gleaner::tools {

// Adds the clusters of the nodes of those DAGs that `selection` has by id, and of their sub-DAGs.
Status select_dag_nodes(wire::ScheddClient& schedd, pb::Selection& selection);

}  // namespace gleaner::tools
