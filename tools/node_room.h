// tools/node_room.h: whether there are slots for all the nodes of a parallel job at once. For tools/analysis.cpp.
#pragma once

#include <optional>
#include <vector>

#include "tools/mismatch.h"

namespace gleaner::tools {

// How many of the job's nodes the slot's resources are enough for. One that is not partitionable takes one.
std::int64_t nodes_that_fit(const classad::ClassAd& job, const classad::ClassAd& slot);

// Why the slots that meet the clauses could not hold the job even if they were empty. The cause can follow "because".
std::optional<Diagnostic> explain_too_few_slots(const classad::ClassAd& job, const std::vector<classad::Expr>& clauses,
                                                const std::vector<WholeSlot>& slots);

}  // namespace gleaner::tools
