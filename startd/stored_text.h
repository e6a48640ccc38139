// startd/stored_text.h: the form of the startd's small files: a title with a version, and then `KEY VALUE` lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gleaner::startd {

struct StoredText {
  struct Line {
    std::string key, value;
  };

  std::string_view title;
  int version = 1;

  std::string heading() const;
  // A later version is refused with the code ENOTSUP.
  Result<std::vector<Line>> read(std::string_view text) const;
};

}  // namespace gleaner::startd
