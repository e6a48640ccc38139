// job/overrun.h: the HoldReasonSubCode of a job that is held as HoldCode::job_out_of_resources.
#pragma once

namespace gleaner::job {

inline constexpr int kOutOfMemory = 102;
inline constexpr int kOutOfDisk = 104;
inline constexpr int kOutOfProcesses = 2001;  // Gleaner's own.

}  // namespace gleaner::job
