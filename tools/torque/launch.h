// tools/torque/launch.h: how a script starts on its machine. The job's ad holds a copy of it, so later edits of the
// file change nothing, and a few lines for /bin/sh unpack it and give it what Torque would.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace gleaner::tools::torque {

inline constexpr std::size_t kMaxScriptBytes = std::size_t{1} << 20;
// The variable that holds those lines.
inline constexpr std::string_view kLauncherVariable = "GLEANER_PBS_LAUNCHER";

// From a file, or with "-" from standard input. What an editor added to it is taken out.
Result<std::string> read_script(const std::string& path);
std::string packed_script(std::string_view script);

struct Launch {
  std::string shell;
  bool names_interpreter = false;  // The script begins with "#!".
  bool has_own_path = false;       // PATH was given, and so goes before what the login files set.
  std::optional<std::string> umask;
};

std::string launcher_text(const Launch& launch);

}  // namespace gleaner::tools::torque
