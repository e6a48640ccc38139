// job/resumption.h: where a standard job's checkpoint can resume. Matching requires this beside the job's Requirements.
//
// A platform is a list of words: the kind of processor, the size of its register state, and its instruction sets.
// A checkpoint resumes on a machine whose platform has every word of its own.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "classad/classad.h"

namespace gleaner::job {

namespace attr {
// A machine's. The second is how the first checkpoints named a platform, and those need an equal one.
inline const classad::Name kCheckpointPlatform{"CheckpointPlatform"};
inline const classad::Name kCheckpointPlatformV1{"CheckpointPlatformV1"};
// A job's.
inline const classad::Name kLastCheckpointPlatform{"LastCheckpointPlatform"};
inline const classad::Name kRestoreFailedOn{"RestoreFailedOn"};  // Machines, since the job last ran or was released.
inline const classad::Name kLastRestoreFailure{"LastRestoreFailure"};
}  // namespace attr

// What the job's checkpoint requires of a machine. Nothing for a job that has none.
std::vector<classad::Expr> resumption_clauses(const classad::ClassAd& job);
bool can_resume(const classad::ClassAd& job, const classad::ClassAd& machine);

// The words of a checkpoint's platform that a machine lacks.
std::vector<std::string> lacking_for(std::string_view platform, const classad::ClassAd& machine);

}  // namespace gleaner::job
