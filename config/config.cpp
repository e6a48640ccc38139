#include "config/config.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "classad/parse.h"
#include "config/knobs.h"
#include "config/lines.h"
#include "config/review.h"

namespace gleaner::config {
namespace {

using classad::Value;

// A century, so that adding a duration to a time in nanoseconds can't overflow.
constexpr double kMaxSeconds = 100.0 * 365 * 86400;

// The value of a knob that must be a number or a boolean. `wanted` says which, for the error.
Result<Value> number_of(const Config& config, std::string_view name, std::string_view wanted) {
  TRY_ASSIGN(const std::string text, config.macros().value(name));
  const std::string remedy = fmt::format("set it to {}", wanted);
  if (trim(text).empty()) return config.problem(name, fmt::format("{} is not set", name), remedy);
  if (const std::optional<std::int64_t> plain = parse_int(trim(text))) return Value::of(*plain);
  if (const auto expr = classad::parse_expr(text, classad::Syntax::old)) {
    Value value = classad::evaluate(*expr, classad::ClassAd());
    if (value.as_real() && std::isfinite(*value.as_real())) return value;
  }
  const bool has_comment = text.find('#') != std::string::npos;
  return config.problem(name, fmt::format("{} = {} is not {}", name, printable(text), wanted),
                        has_comment ? "move the comment to a line of its own" : remedy + ", or an expression for one");
}

std::optional<double> with_time_unit(std::string_view text) {
  constexpr std::string_view kUnits = "smhd";
  constexpr double kSeconds[] = {1, 60, 3600, 86400};
  if (text.empty()) return std::nullopt;
  const std::size_t unit = kUnits.find(lower(text).back());
  const std::optional<double> count = parse_real(trim(text.substr(0, text.size() - 1)));
  if (unit == std::string_view::npos || !count) return std::nullopt;
  return *count * kSeconds[unit];
}

}  // namespace

std::optional<std::string> Config::find(std::string_view name) const {
  const Result<std::string> value = macros().value(name);
  if (!value || trim(*value).empty()) return std::nullopt;
  return std::string(trim(*value));
}

std::string Config::text(std::string_view name) const { return find(name).value_or(""); }

std::vector<std::string> Config::list(std::string_view name) const { return split(text(name)); }

Result<std::int64_t> Config::integer(std::string_view name) const {
  TRY_ASSIGN(const Value value, number_of(*this, name, "a whole number"));
  return *value.as_int();
}

Result<double> Config::real(std::string_view name) const {
  TRY_ASSIGN(const Value value, number_of(*this, name, "a number"));
  return *value.as_real();
}

Result<bool> Config::boolean(std::string_view name) const {
  if (const std::optional<bool> plain = parse_boolean(text(name))) return *plain;
  TRY_ASSIGN(const Value value, number_of(*this, name, "True or False"));
  return *value.as_bool();
}

Result<std::chrono::seconds> Config::seconds(std::string_view name) const {
  std::optional<double> count = with_time_unit(text(name));
  if (!count) {
    TRY_ASSIGN(const Value value, number_of(*this, name, "a number of seconds"));
    count = value.as_real();
  }
  if (!(*count >= 0)) {
    return problem(name, fmt::format("{} = {} is negative", name, printable(text(name))),
                   "set it to 0 or more seconds");
  }
  return std::chrono::seconds(static_cast<std::int64_t>(std::min(*count, kMaxSeconds)));
}

Result<classad::Expr> Config::expression(std::string_view name) const {
  TRY_ASSIGN(const std::string value, macros().value(name));
  if (trim(value).empty()) return classad::Expr();
  auto expr = classad::parse_expr(value, classad::Syntax::old);
  if (expr) return *std::move(expr);
  return problem(name, fmt::format("{} = {} is not an expression: {}", name, printable(value), expr.error().message),
                 value.find('#') != std::string::npos ? "move the comment to a line of its own"
                                                      : "check that each $(MACRO) in it is set, and quote any text");
}

Diagnostic Config::problem(std::string_view name, std::string cause, std::string remedy) const {
  const Macro* macro = macros().find(name);
  return (macro ? macro->place : Place()).problem(std::move(cause), std::move(remedy));
}

std::vector<std::string> Config::names() const {
  std::set<std::string, CaseLess> names;
  for (const auto& [name, macro] : macros().table()) names.emplace(macros().unprefixed(name));
  for (const Knob& knob : knobs()) {
    if (is_macro_name(knob.name) && !macros().raw(knob.name).empty()) names.emplace(knob.name);
  }
  return {names.begin(), names.end()};
}

std::vector<Diagnostic> Config::warnings() const {
  std::vector<Diagnostic> warnings = state_->warnings;
  std::set<std::string> reported;  // A fault shows in every macro that uses the faulty one.
  for (const auto& [name, macro] : macros().table()) {
    const Result<std::string> value = macros().value(name);
    if (!value && reported.insert(render(value.error())).second) warnings.push_back(value.error());
  }
  for (Diagnostic& warning : review(macros())) warnings.push_back(std::move(warning));
  return warnings;
}

const Scope& Config::scope() const { return state_->scope; }
const Macros& Config::macros() const { return state_->macros; }
const std::vector<std::string>& Config::sources() const { return state_->sources; }

}  // namespace gleaner::config
