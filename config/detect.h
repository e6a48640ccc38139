// config/detect.h: the defaults that come from the machine, such as DETECTED_MEMORY. Each is found when it is asked
// for, and none waits on the network.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/macros.h"

namespace gleaner::config {

// Nothing for any other name.
std::optional<std::string> detect(std::string_view name, const Macros& macros);

}  // namespace gleaner::config
