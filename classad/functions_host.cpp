// The functions on environments and accounts.
#include <pwd.h>

#include <map>

#include "classad/ascii.h"
#include "classad/functions.h"

namespace gleaner::classad {
namespace {

using Type = Value::Type;

class Environment {
 public:
  // False unless it is NAME=VALUE.
  bool set(std::string_view entry) {
    const std::size_t sign = entry.find('=');
    if (sign == 0 || sign == std::string_view::npos) return false;
    variables_[std::string(entry.substr(0, sign))] = entry.substr(sign + 1);
    return true;
  }

  // A=1;B=2
  bool merge_old(std::string_view text) {
    while (!text.empty()) {
      std::string_view entry = text.substr(0, text.find_first_of(";\n"));
      text.remove_prefix(std::min(entry.size() + 1, text.size()));
      while (!entry.empty() && is_space(entry[0])) entry.remove_prefix(1);
      if (!entry.empty() && !set(entry)) return false;
    }
    return true;
  }

  // A=1 B='it''s two'
  bool merge(std::string_view text) {
    for (std::size_t at = 0; at < text.size(); ++at) {
      if (is_space(text[at])) continue;
      std::string entry;
      bool quoted = false;
      for (; at < text.size() && (quoted || !is_space(text[at])); ++at) {
        if (text[at] != '\'') {
          entry += text[at];
        } else if (quoted && text.substr(at).starts_with("''")) {
          entry += text[at++];
        } else {
          quoted = !quoted;
        }
      }
      if (quoted || !set(entry)) return false;
    }
    return true;
  }

  std::string text() const {
    std::string out;
    for (const auto& [name, value] : variables_) {
      if (!out.empty()) out += ' ';
      bool quoted = false;
      for (const char c : name + '=' + value) {
        const bool special = is_space(c) || c == '\'';
        if (special != std::exchange(quoted, special)) out += '\'';
        out.append(c == '\'' ? 2 : 1, c);
      }
      if (quoted) out += '\'';
    }
    return out;
  }

 private:
  std::map<std::string, std::string> variables_;
};

Value convert_environment(const Call& call) {
  const Value value = call[0];
  const auto text = value.as_string_view();
  if (!text) return wrong(value);
  Environment environment;
  if (!call.evaluator.spend(text->size()) || !environment.merge_old(*text)) return Value::error();
  return call.string(environment.text());
}

Value merge_environment(const Call& call) {
  Environment environment;
  for (const Value& value : call.all()) {
    if (value.is_undefined()) continue;
    const auto text = value.as_string_view();
    if (!text || !call.evaluator.spend(text->size()) || !environment.merge(*text)) return Value::error();
  }
  return call.string(environment.text());
}

Value user_home(const Call& call) {
  constexpr std::size_t kLookupSteps = kMaxEvaluationSteps / 50;  // The accounts may be across a network.
  const Value user = call[0];
  if (const auto name = user.as_string(); name && call.evaluator.spend(kLookupSteps)) {
    passwd entry{};
    passwd* found = nullptr;
    std::string storage(16384, '\0');
    getpwnam_r(name->c_str(), &entry, storage.data(), storage.size(), &found);
    if (found != nullptr && found->pw_dir != nullptr) return call.string(found->pw_dir);
  }
  if (Value fallback = call.size() == 2 ? call[1] : Value(); !fallback.as_string_view().value_or("").empty())
    return fallback;
  return user.type() == Type::string ? Value() : wrong(user);
}

// Gleaner loads no map files, so every user is unmapped and gets the default, if there is one.
Value user_map(const Call& call) {
  if (call[0].is_error() || call[1].is_error()) return Value::error();
  return call.size() == 4 ? call[3] : Value();
}

constexpr Function kHostFunctions[] = {
    {"envV1ToV2", 1, 1, convert_environment},
    {"mergeEnvironment", 0, Function::kMany, merge_environment},
    {"userHome", 1, 2, user_home, Reads::host},
    {"userMap", 2, 4, user_map, Reads::host},
};

}  // namespace

std::span<const Function> host_functions() { return kHostFunctions; }

}  // namespace gleaner::classad
