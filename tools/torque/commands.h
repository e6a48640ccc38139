// tools/torque/commands.h: Torque's commands, and their manner of taking options.
#pragma once

#include "tools/tool.h"

namespace gleaner::tools::torque {

extern const Tool kQsub, kQstat, kQdel, kQhold, kQrls, kPbsnodes, kTracejob;

// Torque's exit statuses, which are the low bytes of its error numbers.
inline constexpr int kBadUsage = 2;
inline constexpr int kUnknownJob = 153;
inline constexpr int kNotAllowed = 159;
inline constexpr int kWrongState = 170;

// Options are single letters, as getopt takes them: "-an1", "-N name" or "-Nname". An option with no help text is one
// of Torque's that has no meaning here. It is refused by name, and its `arguments` is the remedy.
Result<Arguments> parse_letters(const Tool& tool, std::span<const std::string> words);

}  // namespace gleaner::tools::torque
