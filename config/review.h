// config/review.h: finds the settings that do nothing: HTCondor's knobs that Gleaner lacks, and misspellings.
// A macro that another value mentions is taken to be the administrator's own.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/macros.h"

namespace gleaner::config {

std::vector<Diagnostic> review(const Macros& macros);

// HTCondor's default for a knob that does nothing here, so that values built on it still come out as they did.
std::optional<std::string> htcondor_default(std::string_view name);

}  // namespace gleaner::config
