// config/knobs.h: every knob that Gleaner honours. The reference in docs/configuration.md is made from this table.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/macros.h"

namespace gleaner::config {

struct Knob {
  std::string_view name;           // A '*' stands for a name of the administrator's choice.
  std::string_view default_value;  // Unexpanded. config/detect.h supplies those that come from the machine.
  std::string_view meaning;        // One sentence.
};

std::span<const Knob> knobs();
// The knob of that name or, failing that, the first whose pattern fits it, or null.
const Knob* find_knob(std::string_view name);

// Whether `name` fits a pattern with at most one '*', which stands for one character or more.
bool fits_pattern(std::string_view pattern, std::string_view name);

}  // namespace gleaner::config
