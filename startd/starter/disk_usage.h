// startd/starter/disk_usage.h: how much of the workstation's disk a job takes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace gleaner::startd {

// What is under these folders, and the deleted files on their disk that the processes keep open. Each file counts once.
// It is too low for a tree that is deeper than 32 or has over 200,000 entries.
std::uint64_t disk_kib_of(const std::vector<std::string>& dirs, const std::vector<pid_t>& processes);

}  // namespace gleaner::startd
