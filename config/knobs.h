// config/knobs.h: every knob that Gleaner honours. The reference in docs/configuration.md is made from this table.
#pragma once

#include <span>
#include <string_view>

namespace gleaner::config {

struct Knob {
  std::string_view name;           // A '*' stands for a name of the administrator's choice.
  std::string_view default_value;  // Unexpanded.
  std::string_view meaning;        // One sentence.
};

std::span<const Knob> knobs();
// The knob of that name or, failing that, the first whose pattern fits it, or null.
const Knob* find_knob(std::string_view name);

}  // namespace gleaner::config
