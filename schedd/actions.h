// schedd/actions.h: condor_hold, condor_rm, condor_qedit and their kin, as changes to the queue.
#pragma once

#include "schedd/queue.h"

namespace gleaner::schedd {

// Root and QUEUE_SUPER_USERS may change any job; anyone else, their own.
bool may_change(const Caller& caller, const Job& job, const Settings& settings);

Result<pb::Acted> act(const Caller& caller, const pb::Act& request, Queue& queue, Context& context);

}  // namespace gleaner::schedd
