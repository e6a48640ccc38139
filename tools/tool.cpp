#include "tools/tool.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "config/lines.h"

namespace gleaner::tools {
namespace {

constexpr std::string_view kPrefix = "condor_";
constexpr std::string_view kFlags = "[:";

constexpr Option kCommonOptions[] = {{"h|elp", "", ""}, {"vers|ion", "", ""}};

std::string without_bar(std::string_view spelling) {
  std::string whole(spelling);
  std::erase(whole, '|');
  return whole;
}

bool fits(std::string_view word, std::string_view spelling) {
  const std::string whole = without_bar(spelling);
  return word.size() >= std::min(spelling.find('|'), whole.size()) && whole.starts_with(word);
}

const Option* find_option(std::span<const Option> options, std::string_view word) {
  const Option* abbreviated = nullptr;
  for (const Option& option : options) {
    for (const std::string& spelling : split(option.spellings, " ")) {
      if (without_bar(spelling) == word) return &option;
      if (!abbreviated && fits(word, spelling)) abbreviated = &option;
    }
  }
  return abbreviated;
}

bool looks_like_option(std::string_view word) { return word.size() > 1 && word[0] == '-' && !parse_real(word); }

Diagnostic unknown_option(const Tool& tool, std::string_view written, std::string_view word) {
  std::vector<std::string> names;
  std::vector<std::string> completions;
  for (const Option& option : tool.options) {
    for (const std::string& spelling : split(option.spellings, " ")) {
      names.push_back(without_bar(spelling));
      if (names.back().starts_with(word)) completions.push_back("-" + names.back());
    }
  }
  if (const auto nearest = config::likely_meant(word, {names.begin(), names.end()}); nearest && completions.empty()) {
    completions.push_back("-" + *nearest);
  }
  const std::string help = "`" + tool.command() + " -help` lists the options";
  return {"unknown option " + printable(written),
          completions.empty() ? help : "did you mean " + join(completions, " or ") + "? " + help};
}

class Parser {
 public:
  Parser(const Tool& tool, std::span<const std::string> words) : tool_(tool), words_(words) {}

  Result<Arguments> parse() {
    Arguments arguments;
    bool only_operands = false;
    while (!words_.empty()) {
      const std::string word = take();
      if (!only_operands && word == "--") {
        only_operands = true;
      } else if (!only_operands && looks_like_option(word)) {
        TRY_ASSIGN(Given given, option(word));
        arguments.given.push_back(std::move(given));
      } else if (tool_.operands.empty()) {
        return Diagnostic{"unexpected argument \"" + printable(word) + "\"", "see `" + tool_.command() + " -help`"};
      } else {
        arguments.given.push_back({"", {word}});
        only_operands = only_operands || tool_.operands_are_a_command;
      }
    }
    return arguments;
  }

 private:
  std::string take() {
    std::string word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  Result<Given> option(std::string_view written) {
    const std::string_view body = written.substr(written.starts_with("--") ? 2 : 1);
    const std::size_t end = std::min(body.find_first_of(":="), body.size());
    const std::string word = lower(body.substr(0, end));
    // Some tools tell -n from -N, so the letter case counts first.
    const Option* option = find_option(tool_.options, body.substr(0, end));
    if (!option) option = find_option(tool_.options, word);
    if (!option) option = find_option(kCommonOptions, word);
    if (!option) return unknown_option(tool_, written, word);

    Given given{option->name()};
    std::vector<std::string> wanted = split(option->arguments, " ");
    const bool takes_flags = !wanted.empty() && wanted.front().starts_with(kFlags);
    if (takes_flags) wanted.erase(wanted.begin());
    if (end < body.size()) {
      const bool is_flags = body[end] == ':';
      if (is_flags ? !takes_flags : wanted.empty()) {
        return Diagnostic{fmt::format("-{} takes nothing after \"{}\"", given.name, body[end]),
                          fmt::format("write -{} {}", given.name, option->arguments)};
      }
      (is_flags ? given.flags : given.values.emplace_back()) = body.substr(end + 1);
    }
    TRY(take_values(wanted, given));
    return given;
  }

  Status take_values(const std::vector<std::string>& wanted, Given& given) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const bool optional = wanted[i].starts_with('[');
      if (wanted[i].find("...") != std::string::npos) {
        while (!words_.empty() && !looks_like_option(words_.front())) given.values.push_back(take());
      } else if (given.values.size() == i && !words_.empty() && (!optional || parse_int(words_.front()))) {
        given.values.push_back(take());
      }
      if (given.values.size() <= i && !optional) {
        return Diagnostic{fmt::format("-{} needs {}", given.name, wanted[i]),
                          fmt::format("write -{} {}", given.name, join(wanted, " "))};
      }
    }
    return {};
  }

  const Tool& tool_;
  std::span<const std::string> words_;
};

}  // namespace

std::string Option::name() const { return without_bar(spellings.substr(0, spellings.find(' '))); }

bool Arguments::has(std::string_view name) const {
  return std::any_of(given.begin(), given.end(), [&](const Given& one) { return one.name == name; });
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  std::vector<std::string> all = values(name);
  if (all.empty()) return std::nullopt;
  return std::move(all.back());
}

std::vector<std::string> Arguments::values(std::string_view name) const {
  std::vector<std::string> all;
  for (const Given& one : given) {
    if (one.name == name) all.insert(all.end(), one.values.begin(), one.values.end());
  }
  return all;
}

Result<std::optional<std::int64_t>> Arguments::number(std::string_view name, std::int64_t least) const {
  const auto text = value(name);
  if (!text) return std::optional<std::int64_t>();
  const auto parsed = parse_int(*text);
  if (parsed && *parsed >= least) return parsed;
  return Diagnostic{fmt::format("-{} needs a whole number of at least {}, not \"{}\"", name, least, printable(*text))};
}

std::string_view Tool::short_name() const { return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name; }

std::string Tool::command() const {
  return (stands_alone || name.starts_with(kPrefix) ? "" : "gleaner ") + std::string(name);
}

Result<Arguments> parse_arguments(const Tool& tool, std::span<const std::string> words) {
  return Parser(tool, words).parse();
}

Diagnostic execute(const std::vector<std::string>& command) {
  std::vector<std::string> words = command;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  flush_out();
  const auto previous = std::signal(SIGPIPE, SIG_DFL);
  ::execvp(argv[0], argv.data());
  Diagnostic failure = system_error("run " + printable(command[0]));
  (void)std::signal(SIGPIPE, previous);
  return failure;
}

}  // namespace gleaner::tools
