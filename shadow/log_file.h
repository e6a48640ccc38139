// shadow/log_file.h: one job event log on disk. Other jobs, users and hosts may be appending to it too.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace gleaner::shadow {

// Appends whole events, making the file if need be. A failure leaves no part of one behind. Never waits on a FIFO.
// With `replayed`, skips those that are there already, and first mends an end that a crash has torn.
Status append_events(const std::string& path, const std::vector<std::string>& events, bool replayed);

// Makes what has been appended, and the file's name, survive a power cut.
Status sync_log(const std::string& path);

}  // namespace gleaner::shadow
