// job/commands.h: the commands of the submit language. Any other name that a description assigns is only a macro.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace gleaner::job {

struct SubmitCommand {
  enum class Kind : std::uint8_t {
    computed,  // A step of job/steps.h reads it.
    // The others set `attribute` and nothing else.
    expression,
    amount,  // An expression which, if constant, is a number that is not negative.
    integer,
    boolean,
    string,
    name,  // A string, without any double quotes around it.
    list,  // A string of words, joined with commas.
  };

  std::string_view name;
  Kind kind = Kind::computed;
  std::string_view attribute;  // Also another spelling of the command.
  std::string_view aliases;    // Separated by spaces.
  std::string_view default_knob;
};

std::span<const SubmitCommand> submit_commands();
// By any of its spellings, in any case. Null if there is none.
const SubmitCommand* find_submit_command(std::string_view spelling);

// The commands whose attributes reach the job's ad, though no daemon acts on them.
std::span<const std::string_view> commands_without_effect();

// Whether HTCondor has this command and Gleaner does not.
bool is_unsupported_command(std::string_view name);

}  // namespace gleaner::job
