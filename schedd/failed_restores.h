// schedd/failed_restores.h: what becomes of a job whose checkpoint a workstation could not restore.
// It no longer matches that workstation. It is held once several have failed, or when the pool has no other to try.
#pragma once

#include <span>
#include <string>

#include "schedd/queue.h"

namespace gleaner::schedd {

// For an idle job. Unless it is held, the outbox then asks for the pool's workstations.
void note_failed_restore(Queue& queue, Outbox& outbox, Job& job, const std::string& host, const std::string& reason);
// `workstations` are all that can checkpoint, busy or not.
void hold_unless_another_can_restore(Queue& queue, Job& job, std::span<const classad::ClassAd> workstations);

}  // namespace gleaner::schedd
