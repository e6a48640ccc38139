#include "tools/torque/commands.h"

#include <algorithm>

#include "base/text.h"

namespace gleaner::tools::torque {
namespace {

Result<const Option*> find_letter(const Tool& tool, std::string_view letter) {
  const auto option = std::ranges::find(tool.options, letter, &Option::spellings);
  const bool listed = option != tool.options.end();
  if (listed && !option->help.empty()) return &*option;
  return Diagnostic{fmt::format("the option -{} has no meaning here", printable(letter)),
                    listed ? std::string(option->arguments) : fmt::format("`{} --help` lists the options", tool.name)};
}

}  // namespace

Result<Arguments> parse_letters(const Tool& tool, std::span<const std::string> words) {
  Arguments arguments;
  bool only_operands = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (only_operands || word.size() < 2 || word[0] != '-') {
      arguments.given.push_back({"", {words[i]}});
    } else if (word == "--") {
      only_operands = true;
    } else if (word == "--help" || word == "--version" || word == "--man") {
      arguments.given.push_back({words[i].substr(2)});
    } else {
      for (std::size_t at = 1; at < word.size(); ++at) {
        TRY_ASSIGN(const Option* const option, find_letter(tool, word.substr(at, word[1] == '-' ? word.size() : 1)));
        Given& given = arguments.given.emplace_back(Given{option->name()});
        if (option->arguments.empty()) continue;
        if (at + 1 == word.size() && ++i == words.size()) {
          return Diagnostic{fmt::format("-{} needs {}", given.name, option->arguments)};
        }
        given.values.emplace_back(at + 1 < word.size() ? word.substr(at + 1) : std::string_view(words[i]));
        break;
      }
    }
  }
  return arguments;
}

}  // namespace gleaner::tools::torque
