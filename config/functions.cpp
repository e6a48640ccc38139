// The $NAME(...) functions of config/macros.h.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "base/random.h"
#include "classad/parse.h"
#include "classad/print.h"
#include "config/expander.h"

namespace gleaner::config {
namespace {

using classad::Value;

// The first argument, and everything after its comma.
struct Arguments {
  std::string_view first;
  std::optional<std::string_view> rest;
};

Arguments split_first(std::string_view arguments) {
  const std::size_t comma = find_unbracketed(arguments, ',');
  if (comma == std::string::npos) return {arguments, std::nullopt};
  return {arguments.substr(0, comma), arguments.substr(comma + 1)};
}

struct Evaluated {
  std::string text;
  std::optional<Value> value;  // Nothing if the text is no expression.
};

Result<Evaluated> evaluate(std::string_view argument, Expander& expander) {
  TRY_ASSIGN(std::string text, expander.operand(argument));
  if (const std::optional<std::int64_t> number = parse_int(text)) return Evaluated{std::move(text), Value::of(*number)};
  const classad::Parsed<classad::Expr> expr = classad::parse_expr(text, classad::Syntax::old);
  if (!expr) return Evaluated{std::move(text), std::nullopt};
  if (lower(text).find("random") != std::string::npos) expander.note_random();
  return Evaluated{std::move(text), classad::evaluate(*expr, classad::ClassAd())};
}

Result<Value> number(std::string_view argument, Expander& expander) {
  TRY_ASSIGN(const Evaluated evaluated, evaluate(argument, expander));
  if (evaluated.value && evaluated.value->as_real()) return *evaluated.value;
  return Diagnostic{fmt::format("`{}` is not a number", printable(evaluated.text)),
                    "give the name of a macro that holds a number, or an expression for one"};
}

Result<std::int64_t> integer(std::string_view argument, Expander& expander) {
  TRY_ASSIGN(const Value value, number(argument, expander));
  return *value.as_int();
}

// `spec` is one conversion that we checked, so a user's text never reaches printf as a format.
template <class T>
std::string print_conversion(const std::string& spec, T value) {
  std::string out(static_cast<std::size_t>(std::max(0, std::snprintf(nullptr, 0, spec.c_str(), value))), '\0');
  std::snprintf(out.data(), out.size() + 1, spec.c_str(), value);
  return out;
}

Result<std::string> print_with(std::string_view format, const Value& value) {
  const auto refusal = [whole = format] {
    return Diagnostic{fmt::format("the format \"{}\" doesn't suit the value", printable(whole)),
                      "use one of %d, %x, %f, %e or %g for a number, or %s for text, with a width under 1000"};
  };
  std::string out;
  bool converted = false;
  for (std::size_t percent = format.find('%'); percent != std::string::npos; percent = format.find('%')) {
    out += format.substr(0, percent);
    format.remove_prefix(percent + 1);
    if (format.starts_with('%')) {
      out += '%';
      format.remove_prefix(1);
      continue;
    }
    std::string spec = "%";
    const auto take = [&](std::string_view allowed, std::size_t most) {
      const std::string_view taken = format.substr(0, std::min(format.find_first_not_of(allowed), most));
      format.remove_prefix(taken.size());
      return taken;
    };
    spec += take("-+ #0", 5);
    spec += take("0123456789", 3);
    spec += take(".", 1);
    if (spec.ends_with('.')) spec += take("0123456789", 3);
    take("lh", 2);
    if (std::exchange(converted, true)) return refusal();
    if (const auto text = value.as_string(); text && !take("sv", 1).empty()) {
      out += print_conversion(spec + "s", text->c_str());
    } else if (const std::string whole(take("diuxXo", 1)); !whole.empty() && value.as_int()) {
      out += print_conversion(spec + "ll" + whole, static_cast<long long>(*value.as_int()));
    } else if (const std::string real(take("eEfFgG", 1)); !real.empty() && value.as_real()) {
      out += print_conversion(spec + real, *value.as_real());
    } else {
      return refusal();
    }
  }
  return out.append(format);
}

Result<std::string> print(const Value& value, const Arguments& arguments, std::string_view usual, Expander& expander) {
  TRY_ASSIGN(const std::string format, expander.expand(arguments.rest.value_or(usual)));
  return print_with(format, value);
}

Result<std::string> call_int(std::string_view text, Expander& expander) {
  const Arguments arguments = split_first(text);
  TRY_ASSIGN(const std::int64_t value, integer(arguments.first, expander));
  return print(Value::of(value), arguments, "%d", expander);
}

Result<std::string> call_real(std::string_view text, Expander& expander) {
  const Arguments arguments = split_first(text);
  TRY_ASSIGN(const Value value, number(arguments.first, expander));
  return print(value, arguments, "%.16G", expander);
}

// Text that is no expression for a string stands for itself.
Result<std::string> call_string(std::string_view text, Expander& expander) {
  const Arguments arguments = split_first(text);
  TRY_ASSIGN(const Evaluated evaluated, evaluate(arguments.first, expander));
  const bool is_string = evaluated.value && evaluated.value->type() == Value::Type::string;
  return print(is_string ? *evaluated.value : Value::of(evaluated.text), arguments, "%s", expander);
}

Result<std::string> call_eval(std::string_view text, Expander& expander) {
  TRY_ASSIGN(Evaluated evaluated, evaluate(text, expander));
  if (!evaluated.value) return std::move(evaluated.text);
  if (std::optional<std::string> string = evaluated.value->as_string()) return std::move(*string);
  return classad::to_old_string(*evaluated.value);
}

Result<std::string> call_env(std::string_view text, Expander& expander) {
  const std::size_t colon = find_unbracketed(text, ':');
  TRY_ASSIGN(const std::string name, expander.expand(text.substr(0, colon)));
  if (const char* value = std::getenv(std::string(trim(name)).c_str())) return std::string(value);
  return expander.expand(colon == std::string::npos ? "UNDEFINED" : text.substr(colon + 1));
}

// A list given item by item, or by the name of a macro.
Result<std::vector<std::string>> items(std::string_view text, Expander& expander) {
  TRY_ASSIGN(const std::string list, expander.operand(text));
  if (list.empty()) return Diagnostic{"there is nothing to choose from", "list the choices, with commas between them"};
  const std::vector<std::string_view> pieces = split_arguments(list);
  return std::vector<std::string>(pieces.begin(), pieces.end());
}

Result<std::string> call_choice(std::string_view text, Expander& expander) {
  const Arguments arguments = split_first(text);
  TRY_ASSIGN(const std::int64_t index, integer(arguments.first, expander));
  TRY_ASSIGN(const std::vector<std::string> choices, items(arguments.rest.value_or(""), expander));
  if (index < 0 || index >= std::ssize(choices)) {
    return Diagnostic{fmt::format("the index is {}, but the choices are numbered 0 to {}", index, choices.size() - 1),
                      "add choices, or keep the index in range with %"};
  }
  return choices[static_cast<std::size_t>(index)];
}

Result<std::string> call_random_choice(std::string_view text, Expander& expander) {
  TRY_ASSIGN(const std::vector<std::string> choices, items(text, expander));
  expander.note_random();
  return choices[random_id() % choices.size()];
}

Result<std::string> call_random_integer(std::string_view text, Expander& expander) {
  const Diagnostic usage{"the range is empty or incomplete",
                         "write $RANDOM_INTEGER(LEAST, MOST) or (LEAST, MOST, STEP)"};
  TRY_ASSIGN(const std::string expanded, expander.expand(text));
  const std::vector<std::string_view> arguments = split_arguments(expanded);
  if (arguments.size() != 2 && arguments.size() != 3) return usage;
  TRY_ASSIGN(const std::int64_t least, integer(arguments[0], expander));
  TRY_ASSIGN(const std::int64_t most, integer(arguments[1], expander));
  TRY_ASSIGN(const std::int64_t step, integer(arguments.size() == 3 ? arguments[2] : "1", expander));
  if (least > most || step < 1) return usage;
  expander.note_random();
  const auto stride = static_cast<std::uint64_t>(step);
  const std::uint64_t last = (static_cast<std::uint64_t>(most) - static_cast<std::uint64_t>(least)) / stride;
  const std::uint64_t pick = last == UINT64_MAX ? random_id() : random_id() % (last + 1);
  return std::to_string(static_cast<std::int64_t>(static_cast<std::uint64_t>(least) + pick * stride));
}

// A bare word is a macro's name, even of an empty one. Anything else may be the text itself, as in $Fn(a/b.txt).
Result<std::string> subject(std::string_view argument, Expander& expander) {
  argument = trim(argument);
  const bool bare = is_macro_name(argument) && argument.find('.') == std::string::npos;
  return bare ? expander.named_value(argument) : expander.operand(argument);
}

Result<std::string> call_substr(std::string_view text, Expander& expander) {
  const std::vector<std::string_view> arguments = split_arguments(text);
  if (arguments.size() != 2 && arguments.size() != 3) {
    return Diagnostic{"it takes two or three arguments", "write $SUBSTR(NAME, START) or $SUBSTR(NAME, START, LENGTH)"};
  }
  TRY_ASSIGN(std::string value, subject(arguments[0], expander));
  const auto clamped = [&](std::int64_t position) {
    const std::int64_t size = std::ssize(value);
    return static_cast<std::size_t>(std::clamp<std::int64_t>(position < 0 ? position + size : position, 0, size));
  };
  TRY_ASSIGN(const std::int64_t start, integer(arguments[1], expander));
  value.erase(0, clamped(start));
  if (arguments.size() == 3) {
    TRY_ASSIGN(const std::int64_t length, integer(arguments[2], expander));
    value.resize(clamped(length));
  }
  return value;
}

// The last `count` folders of `dir`, which is empty or ends in a slash.
std::string_view last_folders(std::string_view dir, std::ptrdiff_t count) {
  std::size_t start = dir.size();
  for (; count > 0 && start > 1; --count) start = dir.rfind('/', start - 2) + 1;
  return dir.substr(start);
}

Result<std::string> file_parts(std::string_view letters, std::string_view argument, Expander& expander) {
  const auto has = [&](char letter) { return letters.find(letter) != std::string::npos; };
  TRY_ASSIGN(std::string path, subject(argument, expander));
  if (path.size() >= 2 && (path.front() == '"' || path.front() == '\'') && path.back() == path.front()) {
    path = path.substr(1, path.size() - 2);
  }
  if (has('u')) std::replace(path.begin(), path.end(), '\\', '/');
  if (has('f') && !path.empty()) {
    TRY_ASSIGN(const std::string here, current_dir());
    path = join_path(normal_path(join_path(here, expander.folder())), path.starts_with("./") ? path.substr(2) : path);
  }
  const std::string_view dir = std::string_view(path).substr(0, path.rfind('/') + 1);
  const std::string_view file = std::string_view(path).substr(dir.size());
  const std::size_t dot = file.rfind('.') == 0 ? file.size() : std::min(file.rfind('.'), file.size());

  std::string out = letters.find_first_of("pdnx") == std::string::npos ? path : "";
  if (has('p') || has('d')) {
    out += has('p') ? dir : last_folders(dir, std::count(letters.begin(), letters.end(), 'd'));
    if (has('b') && !has('n') && out.ends_with('/')) out.pop_back();
  }
  if (has('n')) out += file.substr(0, dot);
  if (has('x')) out += file.substr(has('b') && !has('n') && dot < file.size() ? dot + 1 : dot);
  if (has('w')) std::replace(out.begin(), out.end(), '/', '\\');
  const std::string quote = !has('q') ? "" : has('a') ? "'" : "\"";
  return quote + out + quote;
}

Result<std::string> call_basename(std::string_view text, Expander& expander) {
  const Arguments arguments = split_first(text);
  TRY_ASSIGN(std::string name, file_parts("nx", arguments.first, expander));
  TRY_ASSIGN(const std::string suffix, expander.expand(trim(arguments.rest.value_or(""))));
  if (lower(name).ends_with(lower(suffix))) name.resize(name.size() - suffix.size());
  return name;
}

Result<std::string> call_dirname(std::string_view text, Expander& expander) { return file_parts("p", text, expander); }

struct Function {
  std::string_view name;
  Result<std::string> (*call)(std::string_view arguments, Expander& expander);
};

constexpr std::array<Function, 11> kFunctions = {{
    {"BASENAME", call_basename},
    {"CHOICE", call_choice},
    {"DIRNAME", call_dirname},
    {"ENV", call_env},
    {"EVAL", call_eval},
    {"INT", call_int},
    {"RANDOM_CHOICE", call_random_choice},
    {"RANDOM_INTEGER", call_random_integer},
    {"REAL", call_real},
    {"STRING", call_string},
    {"SUBSTR", call_substr},
}};

const Function* find_function(std::string_view name) {
  const auto* found = std::find_if(kFunctions.begin(), kFunctions.end(), [&](const auto& f) { return f.name == name; });
  return found == kFunctions.end() ? nullptr : found;
}

}  // namespace

bool is_macro_function(std::string_view name) {
  return find_function(name) ||
         (name.starts_with('F') && lower(name).find_first_not_of("fpduwnxbqa") == std::string::npos);
}

Result<std::string> call_macro_function(std::string_view name, std::string_view arguments, Expander& expander) {
  const Function* function = find_function(name);
  Result<std::string> result =
      function ? function->call(arguments, expander) : file_parts(lower(name.substr(1)), arguments, expander);
  if (result || !result.error().file.empty() || result.error().cause.starts_with("in $")) return result;
  Diagnostic problem = result.error();
  problem.cause = fmt::format("in ${}({}), {}", name, printable(arguments.substr(0, 100)), problem.cause);
  return problem;
}

}  // namespace gleaner::config
