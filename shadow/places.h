// shadow/places.h: the folders that a shadow is told of.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "job/ids.h"

namespace gleaner::shadow {

struct Places {
  std::string spool;                      // This user's own.
  std::vector<std::string> private_dirs;  // Gleaner's state, by real paths. No job reads or writes there.

  std::string spool_of(const job::JobId& job) const { return join_path(spool, job.text()); }
  bool is_private(std::string_view real_path) const {
    return std::ranges::any_of(private_dirs, [&](const std::string& dir) { return is_within(real_path, dir); });
  }
};

}  // namespace gleaner::shadow
