// config/overlay.h: settings that have the last word.
#pragma once

#include "config/config.h"

namespace gleaner::config {

// `base` with these one-line statements read after it. They win even over its prefixed names, such as WS2.START.
// `source` names them in errors.
Result<Config> overlaid(const Config& base, std::string_view statements, const std::string& source);

}  // namespace gleaner::config
