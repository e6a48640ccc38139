#include "job/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "job/attributes.h"

namespace gleaner::job {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kSpace = " \t\r\n";

std::string doubled(std::string_view text, char quote) {
  std::string out(1, quote);
  for (const char c : text) out.append(c == quote ? 2 : 1, c);
  return out + quote;
}

// Appends what stands between the quote at `open` and its partner, whose position it gives.
std::size_t read_quoted(std::string_view text, std::size_t open, std::string& out) {
  const char quote = text[open];
  for (std::size_t at = open + 1; at < text.size(); ++at) {
    if (text[at] == quote && (at + 1 == text.size() || text[at + 1] != quote)) return at;
    out += text[at];
    if (text[at] == quote) ++at;
  }
  return std::string::npos;
}

Result<Words> parse_new_style(std::string_view text) {
  std::string inner;
  const std::size_t close = read_quoted(text, 0, inner);
  if (close == std::string::npos)
    return Diagnostic{"the opening double quote is never closed", "end the value with \""};
  if (close + 1 < text.size()) {
    return Diagnostic{fmt::format("{} follows the closing double quote", trim(text.substr(close + 1))),
                      R"(quote the whole value once, group words with ', and write "" for a double quote)"};
  }
  return decode_words(inner);
}

Words split_old_environment(std::string_view text) {
  Words variables = split(text, text.starts_with('|') ? "|\n" : ";\n");  // A leading bar chooses the separator.
  for (std::string& variable : variables) variable.erase(0, variable.find_first_not_of(kSpace));
  std::erase(variables, "");
  return variables;
}

Result<Words> checked_variables(Result<Words> variables) {
  TRY(variables);
  for (const std::string& variable : *variables) {
    const std::size_t equals = variable.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return Diagnostic{fmt::format("\"{}\" is not of the form NAME=value", variable),
                        R"(put a value with spaces in single quotes, as in environment = "A=1 B='two words'")"};
    }
  }
  return without_repeated_names(*std::move(variables));
}

// A missing attribute is "".
Result<std::string> words_text_of(const classad::ClassAd& job, const classad::Name& name) {
  const classad::Value value = job.evaluate(name);
  if (value.is_undefined()) return std::string();
  if (auto text = value.as_string()) return *std::move(text);
  return Diagnostic{fmt::format("the job's {} is {}, which is not a string", name.text(), to_string(value)),
                    "put its value in double quotes"};
}

Result<Words> words_of(const classad::ClassAd& job, const classad::Name& new_style, const classad::Name& old_style,
                       Words (*split_old)(std::string_view)) {
  TRY_ASSIGN(const std::string text, words_text_of(job, new_style));
  if (!text.empty()) return decode_words(text);
  TRY_ASSIGN(const std::string old_text, words_text_of(job, old_style));
  return split_old(old_text);
}

Words split_old_arguments(std::string_view text) { return split(text, kSpace); }

}  // namespace

Result<Words> arguments_of(const classad::ClassAd& job) {
  return words_of(job, attr::kArguments, attr::kArgs, split_old_arguments);
}

Result<Words> java_vm_arguments_of(const classad::ClassAd& job) {
  return words_of(job, attr::kJavaVMArguments, attr::kJavaVMArgs, split_old_arguments);
}

Result<Words> environment_of(const classad::ClassAd& job) {
  return checked_variables(words_of(job, attr::kEnvironment, attr::kEnv, split_old_environment));
}

std::string encode_words(const Words& words) {
  std::string text;
  for (const std::string& word : words) {
    if (!text.empty()) text += ' ';
    const bool plain = !word.empty() && word.find_first_of(" \t\r\n'") == std::string::npos;
    text += plain ? word : doubled(word, '\'');
  }
  return text;
}

Result<Words> decode_words(std::string_view text) {
  Words words;
  bool in_word = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (kSpace.find(text[at]) != std::string::npos) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (text[at] != '\'') {
      words.back() += text[at];
      continue;
    }
    const std::size_t close = read_quoted(text, at, words.back());
    if (close == std::string::npos) {
      return Diagnostic{fmt::format("the single quote in {} is never closed", text.substr(at, 40)),
                        "close it; inside single quotes, '' stands for one"};
    }
    at = close;
  }
  return words;
}

std::string quote_for_submit(const Words& words) { return doubled(encode_words(words), '"'); }

Result<Words> parse_submit_arguments(std::string_view text) {
  text = trim(text);
  if (text.starts_with('"')) return parse_new_style(text);
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      return Diagnostic{"a double quote in the middle of the value does not group words",
                        R"(write "--name 'two words'" to group them, or \" for the character itself)"};
    }
    if (text.substr(at).starts_with("\\\"")) ++at;
    plain += text[at];
  }
  return split_old_arguments(plain);
}

Result<Words> parse_submit_environment(std::string_view text) {
  text = trim(text);
  return checked_variables(text.starts_with('"') ? parse_new_style(text) : split_old_environment(text));
}

Words without_repeated_names(Words variables) {
  std::unordered_map<std::string, std::size_t> places;
  Words kept;
  for (std::string& variable : variables) {
    const auto [place, is_new] = places.emplace(variable.substr(0, variable.find('=')), kept.size());
    if (is_new) kept.emplace_back();
    kept[place->second] = std::move(variable);
  }
  return kept;
}

}  // namespace gleaner::job
