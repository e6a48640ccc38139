#include "config/macros.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "config/expander.h"

namespace gleaner::config {
namespace {

// Bounds the time of an expansion whose result stays small.
constexpr std::size_t kMaxBytesHandled = 4 * kMaxExpandedSize;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

Diagnostic too_large() {
  return {fmt::format("macros expand to more than {} MiB", kMaxExpandedSize >> 20),
          "look for a macro that repeats another many times"};
}

// Rewrites the references to either of two names, and leaves all else as it is.
class SelfReferences {
 public:
  SelfReferences(const Macros& macros, std::string_view name, std::string_view unprefixed)
      : macros_(macros), name_(name), unprefixed_(unprefixed) {}

  Status replace(std::string_view text, std::string& out, std::size_t depth = 0) const {
    if (depth > kMaxMacroDepth) return Diagnostic{fmt::format("macros nest more than {} deep", kMaxMacroDepth)};
    for (std::size_t at = text.find("$("); at != std::string::npos; at = text.find("$(")) {
      const bool match_time = at > 0 && text[at - 1] == '$';
      std::size_t end = at + 2;
      while (end < text.size() && is_macro_name(text.substr(end, 1))) ++end;
      const std::string_view used = text.substr(at + 2, end - at - 2);
      const bool to_self = !match_time && end < text.size() && (text[end] == ')' || text[end] == ':') &&
                           (iequals(used, name_) || iequals(used, unprefixed_));
      if (!to_self) {
        out += text.substr(0, end);
        text.remove_prefix(end);
        continue;
      }
      const std::size_t close = closing_bracket(text, at + 1);
      if (close == std::string::npos) break;
      out += text.substr(0, at);
      const std::string previous = macros_.raw(used);
      out += previous;
      if (previous.empty() && close > end) TRY(replace(text.substr(end + 1, close - end - 1), out, depth + 1));
      if (out.size() > kMaxExpandedSize) return too_large();
      text.remove_prefix(close + 1);
    }
    out += text;
    return {};
  }

 private:
  const Macros& macros_;
  std::string_view name_, unprefixed_;
};

}  // namespace

Diagnostic Place::locate(Diagnostic problem) const {
  if (problem.file.empty()) {
    problem.file = file;
    problem.line = line;
  }
  return problem;
}

Diagnostic Place::problem(std::string cause, std::string remedy) const {
  return {std::move(cause), std::move(remedy), file, line};
}

bool is_macro_name(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(),
                                      [](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '.'; });
}

std::size_t closing_bracket(std::string_view text, std::size_t open) {
  std::size_t depth = 0;
  for (std::size_t at = open; at < text.size(); ++at) {
    if (text[at] == '(') ++depth;
    if (text[at] == ')' && --depth == 0) return at;
  }
  return std::string::npos;
}

std::size_t find_unbracketed(std::string_view text, char wanted) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == wanted && depth == 0) return at;
    if (text[at] == '(' || text[at] == '{') ++depth;
    if ((text[at] == ')' || text[at] == '}') && depth > 0) --depth;
  }
  return std::string::npos;
}

std::vector<std::string_view> split_arguments(std::string_view text) {
  std::vector<std::string_view> pieces;
  for (std::size_t comma = find_unbracketed(text, ','); comma != std::string::npos;
       comma = find_unbracketed(text, ',')) {
    pieces.push_back(trim(text.substr(0, comma)));
    text.remove_prefix(comma + 1);
  }
  pieces.push_back(trim(text));
  return pieces;
}

Macros::Macros(Defaults defaults, std::vector<std::string> prefixes)
    : defaults_(defaults), prefixes_(std::move(prefixes)) {}

std::string_view Macros::unprefixed(std::string_view name) const {
  for (const std::string& prefix : prefixes_) {
    if (istarts_with(name, prefix + ".")) return name.substr(prefix.size() + 1);
  }
  return name;
}

Status Macros::define(std::string_view name, std::string_view value, Place place) {
  std::string text;
  if (const Status replaced = SelfReferences(*this, name, unprefixed(name)).replace(value, text); !replaced) {
    return place.locate(replaced.error());
  }
  table_[std::string(name)] = Macro{std::move(text), std::move(place)};
  return {};
}

const Macro* Macros::find(std::string_view name) const {
  for (const std::string& prefix : prefixes_) {
    if (const auto found = table_.find(prefix + "." + std::string(name)); found != table_.end()) return &found->second;
  }
  const auto found = table_.find(name);
  return found == table_.end() ? nullptr : &found->second;
}

std::string Macros::raw(std::string_view name) const {
  if (const Macro* macro = find(name)) return macro->value;
  return defaults_ ? defaults_(name, *this).value_or("") : "";
}

Result<std::string> Macros::expand(std::string_view text, const Expansion& how) const {
  return Expander(*this, how).expand(text);
}

Result<std::string> Macros::value(std::string_view name, const Expansion& how) const {
  std::string out;
  TRY(Expander(*this, how).append_value(name, out));
  return out;
}

Result<std::string> Expander::expand(std::string_view text) {
  std::string out;
  TRY(append_text(text, out));
  return out;
}

Result<std::string> Expander::named_value(std::string_view argument) {
  TRY_ASSIGN(const std::string name, expand(argument));
  std::string value;
  if (is_macro_name(trim(name))) TRY(append_value(trim(name), value));
  return value;
}

Result<std::string> Expander::operand(std::string_view argument) {
  TRY_ASSIGN(const std::string text, expand(argument));
  std::string value;
  if (is_macro_name(trim(text))) TRY(append_value(trim(text), value));
  return value.empty() ? std::string(trim(text)) : value;
}

void Expander::note_random() const {
  if (how_.usage) how_.usage->random = true;
}

Status Expander::spend(std::size_t bytes) {
  bytes_handled_ += bytes;
  if (bytes_handled_ > kMaxBytesHandled) return too_large();
  return {};
}

Status Expander::append_text(std::string_view text, std::string& out) {
  TRY(spend(text.size()));
  if (depth_ >= kMaxMacroDepth) {
    return Diagnostic{fmt::format("macros nest more than {} deep", kMaxMacroDepth), "use a shorter chain of macros"};
  }
  ++depth_;
  Status status = append_references(text, out);
  --depth_;
  if (status && out.size() > kMaxExpandedSize) return too_large();
  return status;
}

Status Expander::append_references(std::string_view text, std::string& out) {
  for (std::size_t dollar = text.find('$'); dollar != std::string::npos; dollar = text.find('$')) {
    out += text.substr(0, dollar);
    text.remove_prefix(dollar);
    std::size_t open = 1;
    while (open < text.size() && is_letter(text[open])) ++open;
    const std::string_view function = text.substr(1, open - 1);
    std::size_t close = std::string::npos;
    if (open < text.size() && text[open] == '(' && (function.empty() || is_macro_function(function))) {
      close = closing_bracket(text, open);
      if (close == std::string::npos) TRY(spend(text.size()));
    }
    if (close == std::string::npos) {
      const std::size_t literal = text.starts_with("$$") ? 2 : 1;
      out += text.substr(0, literal);
      text.remove_prefix(literal);
      continue;
    }
    if (++references_ > kMaxMacroReferences) {
      return Diagnostic{fmt::format("one value refers to macros more than {} times", kMaxMacroReferences),
                        "look for a macro that repeats another many times"};
    }
    const std::string_view body = text.substr(open + 1, close - open - 1);
    if (function.empty()) {
      TRY(append_reference(body, out));
    } else {
      TRY_ASSIGN(const std::string result, call_macro_function(function, body, *this));
      TRY(spend(result.size()));
      out += result;
    }
    text.remove_prefix(close + 1);
  }
  out += text;
  return {};
}

Status Expander::append_reference(std::string_view body, std::string& out) {
  const std::size_t colon = find_unbracketed(body, ':');
  TRY_ASSIGN(const std::string name, expand(body.substr(0, colon)));
  if (!is_macro_name(name)) {  // Someone else's syntax, such as the shell's $(date +%s).
    out += "$(" + name;
    if (colon != std::string::npos) TRY(append_text(body.substr(colon), out));
    out += ')';
    return {};
  }
  const std::size_t before = out.size();
  TRY(append_value(name, out));
  if (out.size() == before && colon != std::string::npos) return append_text(body.substr(colon + 1), out);
  return {};
}

Status Expander::append_value(std::string_view name, std::string& out) {
  if (iequals(name, "DOLLAR")) {
    out += '$';
    return {};
  }
  if (how_.usage && !how_.usage->names.contains(name)) how_.usage->names.emplace(name);
  const auto first = std::find_if(active_.begin(), active_.end(), [&](auto other) { return iequals(other, name); });
  if (first != active_.end()) {
    std::string cycle;
    for (auto step = first; step != active_.end(); ++step) cycle += std::string(*step) + " -> ";
    return Diagnostic{fmt::format("the macro {} is defined in terms of itself: {}{}", name, cycle, name),
                      "give one of them a value that doesn't use the others"};
  }
  std::optional<std::string> other = how_.live ? how_.live(name) : std::nullopt;
  const Macro* macro = other ? nullptr : macros_.find(name);
  if (!other && !macro) other = macros_.raw(name);
  active_.push_back(name);
  Status status = append_text(macro ? macro->value : *other, out);
  active_.pop_back();
  if (!status && macro) return macro->place.locate(status.error());
  return status;
}

}  // namespace gleaner::config
