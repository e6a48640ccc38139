// tools/literal_text.h: users' text, made to stand for itself in a job.
#pragma once

#include <string>

namespace gleaner::tools {

// For a statement of the submit language.
std::string without_macros(std::string text);
// For a string that goes straight into the job's ad, where only $$() means anything.
std::string without_substitutions(std::string text);

}  // namespace gleaner::tools
