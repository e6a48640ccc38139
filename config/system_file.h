// config/system_file.h: where a machine's own configuration is.
#pragma once

namespace gleaner::config {

inline constexpr const char* kSystemFile = "/etc/gleaner/condor_config";

}  // namespace gleaner::config
