// config/templates.h: the ready-made configuration behind `use CATEGORY : NAME(ARGUMENTS)`.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gleaner::config {

struct Template {
  std::string_view category, name;
  std::string_view parameters;  // As the manual shows them, with the optional ones in square brackets.
  std::string_view meaning;
  std::string_view text;  // $(1) is the first argument, $(1:D) has a default, and $(1+) is it and all that follow.
};

std::span<const Template> templates();
Result<const Template*> find_template(std::string_view category, std::string_view name);

// The configuration text for each template in `list`, such as "Submit, Execute" or "PartitionableSlot(1, 50%)".
Result<std::vector<std::string>> instantiate_templates(std::string_view category, std::string_view list);

}  // namespace gleaner::config
