// base/known_digests.h: files' SHA-256 digests, remembered until they change, as thousands of jobs may share a file.
// All of the process's threads share one bounded memory. It is in the library gleaner_digest.
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/result.h"

namespace gleaner {

// Empty if it is not known just now.
std::string known_digest(const struct stat& status);
// Callers that come together read the file once. Fails with ESTALE unless it is still as `status` says.
Result<std::string> learn_digest(int file, const struct stat& status);

}  // namespace gleaner
