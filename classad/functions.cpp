// What the functions share, and those on single values: types, conversions, numbers and evaluation.
#include "classad/functions.h"

#include <sys/random.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "classad/ascii.h"
#include "classad/operators.h"
#include "classad/printer.h"
#include "classad/syntax.h"
#include "classad/times.h"

namespace gleaner::classad {
namespace {

using Kind = Expr::Kind;
using Type = Value::Type;

Value read(Evaluator& evaluator, Value value) {
  const auto text = value.as_string_view();
  return !text || evaluator.spend_reading(text->size()) ? std::move(value) : Value::error();
}

Value printed(const Call& call, const Expr& expr) {
  if (!call.evaluator.spend(weight(expr) / 8)) return Value::error();
  std::string text;
  print(text, expr, Style::language);
  return call.string(text);
}

template <Type kWanted>
Value has_type(const Call& call) {
  return Value::of(call.evaluator.evaluate(call.arguments[0], call.scope).type() == kWanted);
}

Value integer_from(std::optional<double> real) {
  const auto integer = real ? Value::of(*real).as_int() : std::nullopt;
  return integer ? Value::of(*integer) : Value::error();
}

Value to_int(const Call& call) {
  Value value = call[0];
  if (value.is_undefined() || value.type() == Type::integer) return value;
  // A real can't hold every 64-bit integer.
  const std::string_view digits = trimmed(value.as_string_view().value_or(""));
  if (!digits.empty() && digits.size() <= 20 && std::all_of(digits.begin() + 1, digits.end(), is_digit) &&
      is_digit(digits.back()) && (is_digit(digits[0]) || digits[0] == '-')) {
    if (const auto exact = number_literal(digits)) return *exact->literal();
  }
  return integer_from(to_real(value));
}

Value real(const Call& call) {
  const Value value = call[0];
  const auto number = to_real(value);
  return number ? Value::of(*number) : wrong(value);
}

Value to_bool(const Call& call) {
  const Value value = call[0];
  if (const auto truth = value.as_bool()) return Value::of(*truth);
  if (const auto span = value.as_relative_time()) return Value::of(span->seconds != 0);
  const auto text = value.as_string_view();
  if (!text) return wrong(value);
  if (equal_folded(*text, "true")) return Value::of(true);
  return equal_folded(*text, "false") ? Value::of(false) : Value();
}

Value rounded(Value value, double (*round)(double)) {
  if (value.type() == Type::integer) return value;
  const auto number = to_real(value);
  return number ? integer_from(round(*number)) : Value::error();
}

Value ceiling(const Call& call) { return rounded(call[0], std::ceil); }

Value power(const Call& call) {
  const Value base = call[0];
  const Value exponent = call[1];
  if (base.type() == Type::integer && exponent.type() == Type::integer && *exponent.as_int() >= 0) {
    std::uint64_t result = 1;
    auto square = static_cast<std::uint64_t>(*base.as_int());
    for (std::int64_t rest = *exponent.as_int(); rest > 0; rest /= 2, square *= square) {
      if (rest % 2 == 1) result *= square;
    }
    return Value::of(static_cast<std::int64_t>(result));
  }
  const auto a = to_real(base);
  const auto b = to_real(exponent);
  return a && b ? Value::of(std::pow(*a, *b)) : Value::error();
}

Value next_multiple(const Value& value, const Value& step) {
  const auto size = to_real(step);
  if (!size) return Value::error();
  if (std::fabs(*size) < 1e-8) return value;
  if (value.type() != Type::integer || step.type() != Type::integer) {
    return Value::of(std::ceil(*to_real(value) / *size) * *size);
  }
  const Value padded = apply(Op::add, value, apply(Op::subtract, step, Value::of(1)));
  return apply(Op::multiply, apply(Op::divide, padded, step), step);
}

Value quantize(const Call& call) {
  Value value = call[0];
  const Value steps = call[1];
  const auto amount = to_real(value);
  if (!amount) return Value::error();
  if (steps.type() != Type::list) return next_multiple(value, steps);
  const std::size_t count = Evaluator::items(steps).size();
  for (std::size_t i = 0; i < count; ++i) {
    Value step = call.item(steps, i);
    const auto size = to_real(step);
    if (!size) return Value::error();
    if (*size >= *amount) return step;
    if (i + 1 == count) return next_multiple(value, step);
  }
  return value;
}

Value random_below(const Call& call) {
  const Value limit = call.size() == 0 ? Value::of(1.0) : call[0];
  if (!limit.is_number() || !(*limit.as_real() > 0)) return Value::error();
  std::uint64_t bits = 0;
  if (!call.evaluator.spend(16) || getentropy(&bits, sizeof bits) != 0) return Value::error();
  if (limit.type() == Type::integer) return Value::of(bits % static_cast<std::uint64_t>(*limit.as_int()));
  return Value::of(static_cast<double>(bits >> 11) * 0x1p-53 * *limit.as_real());
}

Value if_then_else(const Call& call) {
  const Value condition = call[0];
  const auto truth = condition.as_bool();
  return truth ? call[*truth ? 1 : 2] : wrong(condition);
}

Value eval(const Call& call) {
  // Steps for each byte that the grammar reads, for one use of it, and levels for the stack that it takes.
  constexpr std::size_t kGrammarPerByte = 64;
  constexpr std::size_t kGrammarPerUse = 1000;
  constexpr int kParserLevels = kMaxDepth;

  const Value source = call.text_of(call[0]);
  const auto text = source.as_string_view();
  if (!text) return Value::error();
  std::optional<Expr> expr;
  if (const Evaluator::Descent descent(call.evaluator, kParserLevels); call.evaluator.spend(4 * text->size())) {
    expr = parse_quickly(*text, {});
    if (!expr && call.evaluator.spend(kGrammarPerUse + kGrammarPerByte * text->size())) {
      if (Parsed<Expr> parsed = parse_by_grammar(*text, {})) expr = std::move(*parsed);
    }
  }
  return expr ? call.evaluator.evaluate(*expr, call.scope) : Value::error();
}

Value unparse(const Call& call) {
  if (!is_reference(call.arguments[0])) return Value::error();
  const auto found = call.evaluator.definition(call.arguments[0], call.scope);
  return found.expr != nullptr ? printed(call, *found.expr) : Value::of("");
}

// The names that an expression uses and its ad does not define, through the attributes that it does.
class Unresolved {
 public:
  Unresolved(Evaluator& evaluator, Scope scope)
      : evaluator_(evaluator), ad_(evaluator.ad_of(scope)), other_side_(evaluator.other_side(scope)) {}

  void visit(const Expr& expr) {
    const Evaluator::Descent descent(evaluator_);
    if (!evaluator_.spend(4) || !evaluator_.spend_reading(expr.name().text().size())) return;
    const Keyword side = expr.kind() == Kind::select ? keyword(expr.operands()[0]) : Keyword::none;
    if (expr.kind() == Kind::ad) {
      for (const Attribute& attribute : expr.ad()) visit(attribute.expr);
    } else if (side == Keyword::target && other_side_ == Scope::none) {
      of_target_.insert(expr.name());
    } else if (side == Keyword::target) {
      if (!evaluator_.ad_of(other_side_).contains(expr.name())) bare_.insert(expr.name());
    } else if (side == Keyword::my || (expr.kind() == Kind::attribute && keyword(expr) == Keyword::none)) {
      const Expr* definition = ad_.find(expr.name());
      if (definition == nullptr) bare_.insert(expr.name());
      if (definition != nullptr && followed_.insert(expr.name()).second) visit(*definition);
    } else {
      for (const Expr& operand : expr.operands()) visit(operand);
    }
  }

  // In the order that HTCondor gives: with no target, as if sorted with their "TARGET." still on.
  std::vector<Name> names() const {
    std::vector<Name> all(bare_.begin(), bare_.lower_bound("target."));
    all.insert(all.end(), of_target_.begin(), of_target_.end());
    all.insert(all.end(), bare_.lower_bound("target."), bare_.end());
    return all;
  }

 private:
  struct Alphabetical {
    bool operator()(const Name& a, const Name& b) const { return Name::alphabetical(a, b) < 0; }
  };

  Evaluator& evaluator_;
  const ClassAd& ad_;
  Scope other_side_;
  std::set<Name, Alphabetical> followed_, bare_, of_target_;
};

Value unresolved(const Call& call) {
  if (!is_reference(call.arguments[0])) return Value::error();
  const auto found = call.evaluator.definition(call.arguments[0], call.scope);
  if (found.expr == nullptr) return {};
  Unresolved search(call.evaluator, found.scope);
  search.visit(*found.expr);
  if (call.size() == 1) {
    std::string joined;
    for (const Name& name : search.names()) joined.append(joined.empty() ? "" : ",").append(name.text());
    return call.string(joined);
  }
  const Value pattern = call[1];
  if (pattern.type() != Type::string || !matches_ignoring_case(call.evaluator, *pattern.as_string_view(), ""))
    return Value::error();
  for (const Name& name : search.names()) {
    const auto matched = matches_ignoring_case(call.evaluator, *pattern.as_string_view(), name.text());
    if (!matched || *matched) return matched ? Value::of(true) : Value::error();
  }
  return Value::of(false);
}

constexpr Function kFunctions[] = {
    {"ifThenElse", 3, 3, if_then_else},
    {"isUndefined", 1, 1, has_type<Type::undefined>},
    {"isError", 1, 1, has_type<Type::error>},
    {"isBoolean", 1, 1, has_type<Type::boolean>},
    {"isInteger", 1, 1, has_type<Type::integer>},
    {"isReal", 1, 1, has_type<Type::real>},
    {"isString", 1, 1, has_type<Type::string>},
    {"isList", 1, 1, has_type<Type::list>},
    {"isClassAd", 1, 1, has_type<Type::ad>},
    {"isAbstime", 1, 1, has_type<Type::absolute_time>},
    {"isReltime", 1, 1, has_type<Type::relative_time>},
    {"int", 1, 1, to_int},
    {"real", 1, 1, real},
    {"bool", 1, 1, to_bool},
    {"string", 1, 1, [](const Call& call) { return call.text_of(call[0]); }},
    {"floor", 1, 1, [](const Call& call) { return rounded(call[0], std::floor); }},
    {"ceiling", 1, 1, ceiling},
    {"ceil", 1, 1, ceiling},
    {"round", 1, 1, [](const Call& call) { return rounded(call[0], std::nearbyint); }},
    {"pow", 2, 2, power},
    {"quantize", 2, 2, quantize},
    {"random", 0, 1, random_below, Reads::clock},
    {"debug", 1, 1, [](const Call& call) { return call[0]; }},
    {"eval", 1, 1, eval, Reads::any_attribute},
    {"unparse", 1, 1, unparse, Reads::definition},
    {"unresolved", 1, 2, unresolved, Reads::definition},
};

}  // namespace

std::span<const Function> value_functions() { return kFunctions; }

const Function* find_function(std::string_view name) {
  for (const auto group :
       {value_functions, string_functions, list_functions, regexp_functions, time_functions, host_functions}) {
    for (const Function& function : group()) {
      if (equal_folded(function.name, name)) return &function;
    }
  }
  return nullptr;
}

Value Call::operator[](std::size_t index) const { return read(evaluator, evaluator.evaluate(arguments[index], scope)); }

Value Call::item(const Value& list, std::size_t index) const { return read(evaluator, evaluator.item(list, index)); }

std::vector<Value> Call::all() const {
  std::vector<Value> values;
  values.reserve(size());
  for (std::size_t i = 0; i < size(); ++i) values.push_back((*this)[i]);
  return values;
}

Value Call::text_of(const Value& value) const {
  if (value.type() == Type::string || value.is_undefined() || value.is_error()) return value;
  if (evaluator.spent()) return Value::error();
  if (const auto moment = value.as_absolute_time()) return string(format_time(*moment));
  if (const auto span = value.as_relative_time()) return string(format_time(*span));
  return printed(*this, evaluator.as_written(value));
}

std::optional<Value> exceptional(std::span<const Value> values) {
  std::optional<Value> result;
  for (const Value& value : values) {
    if (value.is_error()) return value;
    if (value.is_undefined()) result = value;
  }
  return result;
}

bool all_strings(std::span<const Value> values) {
  return std::all_of(values.begin(), values.end(), [](const Value& value) { return value.type() == Type::string; });
}

std::optional<double> to_real(const Value& value) {
  if (const auto moment = value.as_absolute_time()) return static_cast<double>(moment->seconds);
  if (const auto span = value.as_relative_time()) return span->seconds;
  const auto text = value.as_string();
  if (!text) return value.as_real();
  char* end = nullptr;
  const double number = std::strtod(text->c_str(), &end);
  return end != text->c_str() ? std::optional(number) : std::nullopt;
}

}  // namespace gleaner::classad
