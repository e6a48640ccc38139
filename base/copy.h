// base/copy.h: what it takes to copy a file or a link as it is.
#pragma once

#include <string>

#include "base/result.h"

namespace gleaner {

// Makes `to`, which is empty, a copy of `from` with the same holes.
Status copy_content(int from, int to);
Result<std::string> link_target_at(int dir, const std::string& name);

}  // namespace gleaner
