#include "tools/torque/request.h"

#include <algorithm>
#include <cctype>

#include "tools/torque/commands.h"
#include "tools/torque/values.h"

namespace gleaner::tools::torque {
namespace {

constexpr std::int64_t kHighestPriority = 1023;

Status expect_one_of(const std::string& value, const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, value) > 0) return {};
  return Diagnostic{fmt::format("\"{}\" has no meaning here", printable(value)), "use " + join(choices, " or ")};
}

// Up to a '#' that begins a word outside quotes.
std::string_view without_comment(std::string_view line) {
  char quote = 0;
  for (std::size_t i = 1; i < line.size(); ++i) {
    if (quote == 0 && line[i] == '#' && (line[i - 1] == ' ' || line[i - 1] == '\t')) return line.substr(0, i);
    if (quote == 0 ? line[i] == '"' || line[i] == '\'' : line[i] == quote) quote = quote == 0 ? line[i] : '\0';
  }
  return line;
}

// Outside quotes a backslash makes the next letter an ordinary one, as quotes around it would.
std::string with_escapes_quoted(std::string_view line) {
  std::string text;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (quote == 0 && line[i] == '\\' && i + 1 < line.size()) {
      ++i;
      text += fmt::format("{0}{1}{0}", line[i] == '"' ? '\'' : '"', line[i]);
      continue;
    }
    if (quote == 0 ? line[i] == '"' || line[i] == '\'' : line[i] == quote) quote = quote == 0 ? line[i] : '\0';
    text += line[i];
  }
  return text;
}

// Of what follows the prefix. Torque needs no space before an option, and "#PBS-----" is a rule across the page.
bool is_directive(std::string_view rest) {
  if (rest.starts_with('-')) return rest.size() > 1 && std::isalpha(static_cast<unsigned char>(rest[1])) != 0;
  return rest.starts_with(' ') || rest.starts_with('\t');
}

}  // namespace

Status Request::take(const Given& option) {
  plain.given.push_back(option);
  if (option.values.empty() || option.name.empty()) return {};
  const Status taken = take_value(option.name.front(), option.value());
  if (taken) return {};
  return Diagnostic{fmt::format("-{}: {}", option.name, taken.error().cause), taken.error().remedy};
}

Status Request::take_value(char letter, const std::string& value) {
  if (letter != 'v' && letter != 'F' && printable(value) != value) {
    return Diagnostic{fmt::format("\"{}\" has a control character", printable(value)), "remove it"};
  }
  switch (letter) {
    case 'l':
      return resources.take(value);
    case 'W':
      return take_attributes(value);
    case 'j':
      return expect_one_of(value, {"oe", "eo", "n"});
    case 'k':
      return expect_one_of(value, {"o", "e", "oe", "eo", "n"});
    case 'r':
      return expect_one_of(value, {"y", "n"});
    case 'c':
      return expect_one_of(value, {"n", "none"});
    case 'm':
      if (value == "n" || value == "p" || value.find_first_not_of("abef") == std::string::npos) return {};
      return expect_one_of(value, {"n", "any of a, b, e and f"});
    case 'N':
      if (!trim(value).empty()) return {};
      return Diagnostic{"the name is empty", "give one"};
    case 'p':
      priority = parse_int(value.substr(value.starts_with('+') ? 1 : 0));
      if (priority >= -kHighestPriority - 1 && priority <= kHighestPriority) return {};
      return Diagnostic{fmt::format("\"{}\" is not a priority", value), "give a number from -1024 to 1023"};
    case 'a': {
      TRY_ASSIGN(start_time, parse_start_time(value, now));
      return {};
    }
    case 'F': {
      TRY_ASSIGN(script_arguments, split_quoted(value, " \t"));
      return {};
    }
    case 't': {
      const std::size_t percent = value.find('%');
      TRY_ASSIGN(indices, parse_indices(value.substr(0, percent)));
      most_running = percent == std::string::npos ? std::nullopt : parse_count(value.substr(percent + 1));
      if (percent == std::string::npos || most_running > 0) return {};
      return Diagnostic{fmt::format("\"{}\" is not a limit", value.substr(percent)), "write it as in 1-100%5"};
    }
    case 'v': {
      // A lone quote is a letter of its value, since the shell or the directive's own quotes have gone already.
      const auto quoted = split_quoted(value, ",");
      for (const std::string& variable : quoted ? *quoted : split(value, ",")) {
        variables.push_back(variable.substr(std::min(variable.find_first_not_of(' '), variable.size())));
        const std::string name = variables.back().substr(0, variables.back().find('='));
        if (name.empty() || name.find(' ') != std::string::npos) {
          return Diagnostic{fmt::format("\"{}\" names no variable", printable(variable)), "write A=1,B='two, three',C"};
        }
      }
      return {};
    }
    default:
      return {};
  }
}

// A piece without '=' goes on with the value before it: "depend=afterok:1,afterany:2,umask=027".
Status Request::take_attributes(std::string_view list) {
  bool in_depend = false;
  for (const std::string& piece : split(list, ",")) {
    const std::size_t equals = piece.find('=');
    const std::string name = lower(trim(piece.substr(0, equals)));
    const std::string value(trim(std::string_view(piece).substr(equals + 1)));
    if (equals == std::string::npos && in_depend) {
      depend = depend.value_or("") + "," + value;
    } else if (in_depend = name == "depend"; in_depend) {
      depend = value;
    } else if (name != "umask") {
      return Diagnostic{fmt::format("the attribute \"{}\" has no meaning here", name),
                        name == "group_list" ? "name an accounting group with -A" : "use depend or umask"};
    } else if (value.empty() || value.size() > 4 || value.find_first_not_of("01234567") != std::string::npos) {
      return Diagnostic{fmt::format("\"{}\" is not a umask", value), "write it in octal, as in umask=027"};
    } else {
      umask = value;
    }
  }
  return {};
}

Status Request::take_line(std::string_view written, const std::string& file, int number) {
  const std::string escaped = with_escapes_quoted(written);
  const std::string_view line = without_comment(escaped);
  TRY_ASSIGN(const std::vector<std::string> words, split_quoted(line, " \t"));
  TRY_ASSIGN(Arguments arguments, parse_letters(kQsub, words));
  // In `-v A="1,2",B=3` the quotes are the list's own, and must reach it.
  if (const std::string_view bare = trim(line); words.size() == 2 && words[0] == "-v") {
    const std::string_view list = trim(bare.substr(2));
    if (list.find_first_of("\"'") != 0) arguments.given.at(0).values = {std::string(list)};
  }
  for (const Given& option : arguments.given) {
    if (option.name.size() > 1) return Diagnostic{fmt::format("--{} is not a directive", option.name), "remove it"};
    if (!option.name.empty()) TRY(take(option));
  }
  // Torque passes over these, so scripts that have long run have them.
  if (const std::vector<std::string> stray = arguments.operands(); !stray.empty()) {
    warnings.push_back({fmt::format("\"{}\" is not an option, and has no effect", printable(join(stray, " "))),
                        "write a list without spaces, and put any other value that has them in quotes", file, number});
  }
  return {};
}

Status Request::take_directives(std::string_view script, const std::string& file, std::string_view prefix) {
  int number = 0;
  const auto next_line = [&] {
    const std::string_view line = script.substr(0, script.find('\n'));
    script.remove_prefix(std::min(line.size() + 1, script.size()));
    ++number;
    return trim(line);
  };
  for (bool past_command = false; !script.empty() && !prefix.empty();) {
    const std::string_view line = next_line();
    const int first_line = number;
    std::string rest(line.starts_with(prefix) ? line.substr(prefix.size()) : "");
    if (!is_directive(rest)) {
      past_command = past_command || !(line.empty() || line.starts_with('#') || (number == 1 && line.starts_with(':')));
      continue;
    }
    if (past_command) {
      warnings.push_back({"directives after the script's first command have no effect",
                          "move it to the top, if it is meant for this job", file, number});
      break;
    }
    while (rest.ends_with('\\')) {
      const std::string_view more = next_line();
      rest.replace(rest.size() - 1, 1, fmt::format("{}{}", more.starts_with('-') ? " " : "", more));
    }
    if (const Status taken = take_line(rest, file, first_line); !taken) {
      return Diagnostic{taken.error().cause, taken.error().remedy, file, first_line};
    }
  }
  return {};
}

}  // namespace gleaner::tools::torque
