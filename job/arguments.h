// job/arguments.h: a job's arguments and environment, between lists of words and HTCondor's two quoting styles.
// In the new style white space separates, single quotes group, and '' inside them is one quote. It holds any word.
// In the old style nothing groups: white space separates arguments, and ';' separates variables.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "classad/classad.h"

namespace gleaner::job {

// From Arguments, or else Args. The program's own name is not among them.
Result<std::vector<std::string>> arguments_of(const classad::ClassAd& job);
// From JavaVMArguments, or else JavaVMArgs.
Result<std::vector<std::string>> java_vm_arguments_of(const classad::ClassAd& job);
// NAME=value, each name once, from Environment or else Env.
Result<std::vector<std::string>> environment_of(const classad::ClassAd& job);

// The new style, as Arguments, JavaVMArguments and Environment hold it.
std::string encode_words(const std::vector<std::string>& words);
Result<std::vector<std::string>> decode_words(std::string_view text);

// The new style as a submit description has it: in double quotes, with those inside doubled.
std::string quote_for_submit(const std::vector<std::string>& words);

// The value of `arguments` or `environment` in a submit description. It is in the new style if it starts with ".
Result<std::vector<std::string>> parse_submit_arguments(std::string_view text);
Result<std::vector<std::string>> parse_submit_environment(std::string_view text);

// Of several NAME=value with one name, keeps the last value in the first one's place.
std::vector<std::string> without_repeated_names(std::vector<std::string> variables);

}  // namespace gleaner::job
