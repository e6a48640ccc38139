#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/files.h"
#include "base/version.h"
#include "config/lines.h"

namespace gleaner::config {
namespace {

// A line's first word, and what follows it.
struct Opening {
  std::string_view word, rest;
};

Opening open_line(std::string_view line) {
  std::size_t end = line.starts_with('+') || line.starts_with('-') || line.starts_with('@') ? 1 : 0;
  while (end < line.size() && is_macro_name(line.substr(end, 1))) ++end;
  return {line.substr(0, end), trim(line.substr(end))};
}

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> keywords) {
  return std::any_of(keywords.begin(), keywords.end(), [&](auto keyword) { return iequals(word, keyword); });
}

// ">= 9.0". Only as many parts as are written take part, so 25.7.2 == 25.7.
std::optional<bool> test_version(std::string_view test) {
  const std::string_view comparison = test.substr(0, test.find_first_not_of("<>=!"));
  const std::vector<std::string> wanted = split(trim(test.substr(comparison.size())), ".");
  const std::vector<std::string> ours = split(kCondorVersion, ".");
  if (wanted.empty() || wanted.size() > ours.size()) return std::nullopt;
  int order = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const std::optional<std::int64_t> part = parse_int(wanted[i]);
    if (!part) return std::nullopt;
    const std::int64_t our_part = parse_int(ours[i]).value_or(0);
    if (order == 0 && our_part != *part) order = our_part < *part ? -1 : 1;
  }
  if (comparison == "==" || comparison == "=") return order == 0;
  if (comparison == "!=") return order != 0;
  if (comparison == ">=") return order >= 0;
  if (comparison == "<=") return order <= 0;
  if (comparison == ">") return order > 0;
  if (comparison == "<") return order < 0;
  return std::nullopt;
}

struct IncludeOptions {
  bool if_exists = false;
  bool command = false;
  std::string cache;
};

Result<IncludeOptions> parse_include_options(std::string_view text) {
  IncludeOptions options;
  while (!text.empty()) {
    const auto [word, rest] = open_line(text);
    if (is_any_of(word, {"ifexist", "ifexists"})) {
      options.if_exists = true;
    } else if (is_any_of(word, {"command", "output"})) {
      options.command = true;
    } else if (iequals(word, "into") && options.command && !rest.empty()) {
      options.cache = rest;
      break;
    } else {
      return Diagnostic{fmt::format("`include` has no option \"{}\"", printable(text)),
                        "write include [ifexist] : FILE, or include [ifexist] command [into CACHE] : COMMAND"};
    }
    text = rest;
  }
  return options;
}

}  // namespace

StatementReader::StatementReader(const Macros& macros, Expansion how) : macros_(macros), how_(std::move(how)) {}

Status StatementReader::push_text(std::string text, const std::string& file) {
  if (sources_.size() >= kMaxIncludeDepth) {
    return Diagnostic{fmt::format("includes nest more than {} deep at {}", kMaxIncludeDepth, printable(file)),
                      "check for a file that includes itself"};
  }
  if (sources_read_.size() >= kMaxIncludes) {
    return Diagnostic{fmt::format("more than {} files are included", kMaxIncludes), "include fewer"};
  }
  TRY_ASSIGN(text, decode_text(std::move(text), file));
  sources_.push_back({LineReader(std::move(text), file), {}});
  sources_read_.push_back(file);
  return {};
}

Status StatementReader::push_file(const std::string& path) {
  TRY_ASSIGN(std::string bytes, read_file(path));
  return push_text(std::move(bytes), path);
}

std::optional<Line> StatementReader::next_line(bool join) {
  return sources_.empty() ? std::nullopt : sources_.back().lines.next(join);
}

bool StatementReader::skipping() const {
  const std::vector<Conditional>& open = sources_.back().conditionals;
  return !open.empty() && !open.back().active;
}

Result<std::optional<Statement>> StatementReader::next() {
  while (!sources_.empty()) {
    std::optional<Line> line = next_line();
    if (!line) {
      if (const auto& open = sources_.back().conditionals; !open.empty()) {
        return open.back().place.problem("this `if` has no `endif`", "close it in the same file");
      }
      sources_.pop_back();
      continue;
    }
    const auto [word, rest] = open_line(line->text);
    const bool has_name = !word.empty() && !word.starts_with('@') && word != "+" && word != "-";
    if (has_name && (rest.starts_with('=') || rest.starts_with("@="))) {
      std::string value(trim(rest.substr(rest.find('=') + 1)));
      if (rest.starts_with('@')) {
        TRY_ASSIGN(value, read_block(value, line->place));
      }
      if (skipping()) continue;
      return std::optional(Statement{std::string(word), std::move(value), std::move(line->place)});
    }
    if (is_any_of(word, {"if", "elif", "else", "endif"})) {
      TRY(branch(word, rest, line->place));
      continue;
    }
    if (skipping()) continue;
    const std::size_t colon = rest.find(':');
    if (colon != std::string::npos && is_any_of(word, {"include", "@include", "error", "warning"})) {
      const Status done = directive(word, trim(rest.substr(0, colon)), trim(rest.substr(colon + 1)), line->place);
      if (!done) return line->place.locate(done.error());
      continue;
    }
    return std::optional(Statement{{}, std::move(line->text), std::move(line->place)});
  }
  return std::optional<Statement>();
}

Result<std::string> StatementReader::read_block(std::string_view tag, const Place& start) {
  const std::string end = "@" + std::string(tag);
  std::string value;
  while (const std::optional<Line> line = next_line()) {
    if (line->text == end) return value;
    if (!value.empty()) value += '\n';
    value += line->text;
  }
  return start.problem("this value never ends", fmt::format("end it with a line that holds only {}", printable(end)));
}

Status StatementReader::branch(std::string_view keyword, std::string_view condition, const Place& place) {
  std::vector<Conditional>& open = sources_.back().conditionals;
  const bool tests = iequals(keyword, "if") || iequals(keyword, "elif");
  if (iequals(keyword, "if")) {
    const bool skipped = skipping();
    open.push_back({.place = place, .decided = skipped});
  } else if (open.empty()) {
    return place.problem(fmt::format("this `{}` has no `if`", keyword), "add the `if`, in the same file");
  }
  if (!tests && !condition.empty() && !condition.starts_with('#')) {
    return place.problem(fmt::format("`{}` is followed by \"{}\"", keyword, printable(condition)),
                         "put it on a line of its own; for `else if`, write `elif`");
  }
  if (iequals(keyword, "endif")) {
    open.pop_back();
    return {};
  }
  Conditional& conditional = open.back();
  if (conditional.in_else) return place.problem(fmt::format("`{}` comes after `else`", keyword), "move `else` last");
  conditional.in_else = !tests;
  conditional.active = !conditional.decided;
  if (tests && conditional.active) {
    const Result<bool> holds = test(condition);
    if (!holds) return place.locate(holds.error());
    conditional.active = *holds;
  }
  conditional.decided |= conditional.active;
  return {};
}

Result<bool> StatementReader::test(std::string_view condition) const {
  TRY_ASSIGN(const std::string expanded, macros_.expand(condition, how_));
  std::string_view text = trim(expanded);
  bool negated = false;
  for (; text.starts_with('!'); text = trim(text.substr(1))) negated = !negated;
  const auto [word, rest] = open_line(text);
  std::optional<bool> holds = text.empty() ? false : parse_boolean(text);
  if (iequals(word, "version")) {
    holds = test_version(rest);
  } else if (iequals(word, "defined") && is_macro_name(rest) && !parse_boolean(rest)) {
    if (how_.usage) how_.usage->names.emplace(rest);
    const std::optional<std::string> live = how_.live ? how_.live(rest) : std::nullopt;
    holds = !(live ? *live : macros_.raw(rest)).empty();
  } else if (iequals(word, "defined")) {
    holds = !rest.empty();  // `defined $(X)`: whether it expanded to anything.
  }
  if (!holds) {
    return Diagnostic{fmt::format("\"{}\" is not a condition that `if` can test", printable(text)),
                      "use true, false, a number, `defined NAME` or `version >= X.Y`; for anything else, "
                      "put the expression in a macro and write `if $EVAL(NAME)`"};
  }
  return *holds != negated;
}

Status StatementReader::directive(std::string_view keyword, std::string_view options, std::string_view argument,
                                  const Place& place) {
  TRY_ASSIGN(std::string text, macros_.expand(argument, how_));
  if (iequals(keyword, "error")) return Diagnostic{printable(text)};
  if (iequals(keyword, "warning")) {
    warnings_.push_back(place.problem(printable(text)));
    return {};
  }
  TRY_ASSIGN(const std::string expanded_options, macros_.expand(options, how_));
  return include(trim(expanded_options), trim(text), place);
}

Status StatementReader::include(std::string_view options_text, std::string_view target, const Place& place) {
  TRY_ASSIGN(IncludeOptions options, parse_include_options(options_text));
  if (target.ends_with('|')) {
    options.command = true;
    target = trim(target.substr(0, target.size() - 1));
  }
  if (!options.command) {
    std::string path(target);
    if (path.empty() && !options.if_exists) return Diagnostic{"`include` names no file", "write include : FILE"};
    if (beside_source_ && !path.empty() && !path_exists(path)) path = join_path(parent_of(place.file), path);
    if (options.if_exists && !path_exists(path)) return {};
    Status pushed = push_file(path);
    if (pushed || pushed.error().code != ENOENT) return pushed;
    return Diagnostic{pushed.error().cause, "correct the name, or write `include ifexist` if the file is optional"};
  }
  if (commands_refused_) return Diagnostic{"`include` may not run a command here", "include a file instead"};
  if (!options.cache.empty() && path_exists(options.cache)) return push_file(options.cache);
  Result<std::string> output = read_command_output(target);
  if (!output) return options.if_exists ? Status() : Status(output.error());
  if (!options.cache.empty()) TRY(replace_file_durably(options.cache, *output));
  return push_text(std::move(*output), std::string(target) + " |");
}

}  // namespace gleaner::config
