// shadow/keeper.h: the process that stands between the shadow and one local or scheduler universe job.
// It is the shadow's own program, started again with kKeeperVariable set. It takes a RunLocal and then orders on
// kScheddFd, and sends LocalReports. It inherits whatever the job leaves behind, and kills it all when the job ends or
// the link closes, so no process of a job outlives its shadow, even one that was killed.
#pragma once

#include <string>

namespace gleaner::shadow {

inline constexpr int kScheddFd = 3;
inline constexpr const char* kKeeperVariable = "GLEANER_KEEPER";
inline constexpr const char* kKeeperName = "gleaner-keeper";

int keep_job(const std::string& spool);

}  // namespace gleaner::shadow
