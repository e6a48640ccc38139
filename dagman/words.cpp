#include "dagman/words.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace gleaner::dagman {

std::string in_quotes(std::string_view word) { return '"' + printable(word.substr(0, 200)) + '"'; }

Words::Words(std::string_view text, std::string_view usage) : rest_(trim(text)), usage_(usage) {}

std::string_view Words::next() {
  const std::string_view taken = rest_.substr(0, rest_.find_first_of(" \t"));
  rest_ = trim(rest_.substr(taken.size()));
  return taken;
}

bool Words::accept(std::string_view keyword) {
  Words ahead = *this;
  if (!iequals(ahead.next(), keyword)) return false;
  *this = ahead;
  return true;
}

Diagnostic Words::problem(std::string cause) const { return {std::move(cause), fmt::format("write {}", usage_)}; }

Result<std::string_view> Words::word(std::string_view what) {
  if (empty()) return problem(fmt::format("{} is missing", what));
  return next();
}

Result<std::string> Words::path(std::string_view what) {
  if (!rest_.starts_with('"')) {
    TRY_ASSIGN(const std::string_view plain, word(what));
    return std::string(plain);
  }
  const std::size_t close = rest_.find('"', 1);
  if (close == std::string_view::npos) return problem(fmt::format("the quotes around {} are never closed", what));
  if (close == 1) return problem(fmt::format("{} is empty", what));
  std::string inside(rest_.substr(1, close - 1));
  rest_ = trim(rest_.substr(close + 1));
  return inside;
}

Result<int> Words::number(std::string_view what, int least, int most) {
  TRY_ASSIGN(const std::string_view text, word(what));
  const auto value = parse_int(text);
  if (!value) return problem(fmt::format("{} is {}, which is no whole number", what, in_quotes(text)));
  if (*value < least) return problem(fmt::format("{} must be at least {}", what, least));
  if (*value > most) return problem(fmt::format("{} must be at most {}", what, most));
  return static_cast<int>(*value);
}

Status Words::end() { return empty() ? Status() : problem(in_quotes(next()) + " is not expected here"); }

// \" and \\ stand for the second character. Any other backslash is itself.
Result<std::string> Words::quoted_value(std::string_view name) {
  if (!rest_.starts_with('"')) return problem(fmt::format("the value of {} is not in double quotes", name));
  std::string value;
  for (std::size_t at = 1; at < rest_.size(); ++at) {
    if (rest_[at] == '"') {
      rest_ = trim(rest_.substr(at + 1));
      return value;
    }
    if (rest_[at] == '\\' && at + 1 < rest_.size() && (rest_[at + 1] == '"' || rest_[at + 1] == '\\')) ++at;
    value += rest_[at];
  }
  return problem(fmt::format("the quotes around the value of {} are never closed", name));
}

Result<Variables> Words::variables() {
  Variables read;
  for (const bool append : {true, false}) {
    Words ahead = *this;
    if (!ahead.accept(append ? "APPEND" : "PREPEND") || ahead.rest_.starts_with('=')) continue;
    *this = ahead;
    read.append = append;
  }
  if (empty()) return problem("no variable is given");
  while (!empty()) {
    const std::size_t equals = std::min(rest_.find('='), rest_.size());
    const std::string_view name = trim(rest_.substr(0, equals));
    if (equals == rest_.size() || !config::is_macro_name(name.substr(name.starts_with('+') ? 1 : 0))) {
      return problem(in_quotes(name) + " is not a name followed by =");
    }
    rest_ = trim(rest_.substr(equals + 1));
    TRY_ASSIGN(std::string value, quoted_value(name));
    read.values.emplace_back(name, std::move(value));
  }
  return read;
}

}  // namespace gleaner::dagman
