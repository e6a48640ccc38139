// startd/criu/platform.h: what a job may have learnt of this machine's processor, and so needs wherever it resumes.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace gleaner::startd {

// As job/resumption.h describes them.
struct Platform {
  std::string words, version_1;
};

// `ignored` are instruction sets to leave out, named as in /proc/cpuinfo.
Result<Platform> find_platform(const std::vector<std::string>& ignored);

}  // namespace gleaner::startd
