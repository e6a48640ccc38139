// tools/manual.h: help, man pages and shell completion, all made from the tools' own descriptions.
#pragma once

#include <span>
#include <string>

#include "tools/tool.h"

namespace gleaner::tools {

using Tools = std::span<const Tool* const>;

std::string help_text(const Tool& tool);
std::string overview_text(Tools tools);
std::string man_page(const Tool& tool);
std::string overview_man_page(Tools tools);
std::string bash_completion(Tools tools);

// By either of its names. Null if there is none.
const Tool* find_tool(std::string_view name);
Diagnostic unknown_tool(std::string_view name);

}  // namespace gleaner::tools
