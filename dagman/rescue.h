// dagman/rescue.h: rescue files, which tell a later run of a DAG what is done. They are HTCondor's, and users edit
// them.
#pragma once

#include "dagman/options.h"

namespace gleaner::dagman {

// The last one is written over.
inline constexpr std::int64_t kMostRescues = 999;

std::string rescue_file(const Options& options, std::int64_t number);
// 0 if there is none.
std::int64_t newest_rescue(const Options& options);
// Adds ".old" to the names of those after `kept`.
Status retire_rescues(const Options& options, std::int64_t kept);

// Marks nodes as done, and may change their retries. A node that the DAG no longer has is a warning.
Status apply_rescue(const std::string& path, Dag& dag);
std::string rescue_text(const Options& options, const Dag& dag, const Engine& engine);

}  // namespace gleaner::dagman
