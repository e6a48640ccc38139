// tools/tool.h: what a command-line tool is. One program, `gleaner`, is all of them.
// A tool describes its options once; parsing, --help, its man page and shell completion follow from that.
// To add one, define a constant Tool and list it in tools/table.cpp.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "tools/output.h"

namespace gleaner::tools {

// Options take one dash or two, and `--name=value` is `-name value`. Every tool has -help and -version.
struct Option {
  // Spellings, with spaces between. A bar marks the shortest abbreviation: "l|ong" is -l, -lo, -lon and -long.
  // The first, without its bar, is the option's name. Of two options that fit, the earlier in the list wins.
  std::string_view spellings;
  // What follows it: "" for nothing, "EXPR" or "FORMAT EXPR" for so many words, "[COUNT]" for a number if one is next,
  // and "EXPR..." for all words up to the next option. A leading "[:FLAGS]" allows -name:flags.
  std::string_view arguments;
  // One sentence. With none, the option is left out of the help.
  std::string_view help;

  std::string name() const;
};

// An option as the user gave it, or with an empty name an operand.
struct Given {
  std::string name;
  std::vector<std::string> values;
  std::string flags;  // What followed the colon.

  const std::string& value() const { return values.at(0); }
  bool operator==(const Given&) const = default;
};

struct Arguments {
  std::vector<Given> given;  // In the order of the command line.

  bool has(std::string_view name) const;
  std::optional<std::string> value(std::string_view name) const;  // The last one given.
  std::vector<std::string> values(std::string_view name) const;   // Of every repetition.
  std::vector<std::string> operands() const { return values(""); }
  // The last one given, which must be a whole number of at least `least`.
  Result<std::optional<std::int64_t>> number(std::string_view name, std::int64_t least = 0) const;
};

struct Tool {
  // "condor_q" runs under that name and as `gleaner q`. A name without the prefix runs only as `gleaner NAME`.
  std::string_view name;
  std::string_view summary;      // A phrase in lower case: "show the jobs in the queue".
  std::string_view operands;     // For the usage line: "[JOB | USER]...". If empty, operands are refused.
  std::string_view description;  // Paragraphs, with an empty line between. Indented lines are kept as they are.
  std::span<const Option> options;
  // Returns the exit status. A failure is printed, and the status is then 1.
  Result<int> (*run)(const Arguments&) = nullptr;
  // The first operand and all after it are a command and its arguments, as they are after `--` in any tool.
  bool operands_are_a_command = false;
  bool stands_alone = false;  // It runs under its bare name, and is no command of `gleaner`.

  std::string_view short_name() const;  // "q"
  std::string command() const;          // "condor_q", or "gleaner run".
};

// `words` are those after the tool's name. A lone dash and a negative number are operands.
Result<Arguments> parse_arguments(const Tool& tool, std::span<const std::string> words);

std::span<const Tool* const> all_tools();

// Replaces this process. Returns only if that fails.
Diagnostic execute(const std::vector<std::string>& command);

}  // namespace gleaner::tools
