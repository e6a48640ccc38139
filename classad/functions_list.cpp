// The functions on lists.
#include "classad/functions.h"
#include "classad/operators.h"
#include "classad/syntax.h"

namespace gleaner::classad {
namespace {

using Type = Value::Type;

std::size_t length(const Value& list) { return Evaluator::items(list).size(); }
bool is_true(const Value& value) { return value.type() == Type::boolean && *value.as_bool(); }

Value size(const Call& call) {
  const Value value = call.evaluator.evaluate(call.arguments[0], call.scope);
  if (const auto text = value.as_string_view()) return Value::of(text->size());
  if (value.type() == Type::list) return Value::of(length(value));
  return value.type() == Type::ad ? Value::of(call.evaluator.as_written(value).ad().size()) : wrong(value);
}

template <Op kTest>
Value member(const Call& call) {
  const Value wanted = call[0];
  const Value list = call[1];
  if (list.is_undefined() || (kTest == Op::equal && wanted.is_undefined())) return {};
  if (list.type() != Type::list || wanted.type() == Type::list || wanted.type() == Type::ad) return Value::error();
  if (kTest == Op::equal && wanted.is_error()) return Value::error();
  for (std::size_t i = 0; i < length(list) && !call.evaluator.spent(); ++i) {
    if (is_true(apply(kTest, call.item(list, i), wanted))) return Value::of(true);
  }
  return Value::of(false);
}

Value extreme(Op better, const Value& best, const Value& next) {
  const Value& winner = is_true(apply(better, next, best)) ? next : best;
  return best.type() == Type::real || next.type() == Type::real ? Value::of(*winner.as_real()) : winner;
}

template <Summary kSummary>
Value summarize(const Call& call) {
  constexpr bool kAdds = kSummary == Summary::sum || kSummary == Summary::average;
  const Value list = call[0];
  if (list.type() != Type::list) return wrong(list);
  Value result = kAdds ? Value::of(0) : Value();
  std::size_t count = 0;
  for (std::size_t i = 0; i < length(list); ++i) {
    Value item = call.item(list, i);
    if (item.is_undefined()) continue;
    if (item.type() == Type::boolean) item = Value::of(*item.as_int());
    if (!item.is_number()) return Value::error();
    if (kAdds) {
      result = apply(Op::add, result, item);
    } else {
      result = count == 0 ? item : extreme(kSummary == Summary::minimum ? Op::less : Op::greater, result, item);
    }
    ++count;
  }
  if (kSummary != Summary::average || count == 0) return result;
  return apply(Op::divide, result, Value::of(static_cast<double>(count)));
}

std::optional<Op> comparison_named(std::string_view name) {
  for (const std::string_view known : {"<", "<=", "==", "!=", ">", ">=", "is", "isnt"}) {
    if (name == known) return binary_operator(name);
  }
  return std::nullopt;
}

// anyCompare stops at the first item that passes, and allCompare at the first that doesn't.
template <bool kStopAt>
Value compare_each(const Call& call) {
  const Value name = call[0];
  const auto op = comparison_named(name.as_string_view().value_or(""));
  if (!op) return wrong(name);
  const Value list = call[1];
  if (list.type() != Type::list) return wrong(list);
  const Value other = call[2];
  for (std::size_t i = 0; i < length(list) && !call.evaluator.spent(); ++i) {
    const Value verdict = apply(*op, call.item(list, i), other);
    if (verdict.is_error()) return Value::error();
    if (is_true(verdict) == kStopAt) return Value::of(kStopAt);
  }
  return Value::of(!kStopAt);
}

// If the first argument names an attribute, it is that attribute's expression that is evaluated in each ad.
std::vector<Value> in_each_context(const Call& call, const Value& list) {
  Evaluator& evaluator = call.evaluator;
  const Expr* named = evaluator.definition(call.arguments[0], call.scope).expr;
  const Expr& expr = named != nullptr ? *named : call.arguments[0];
  std::vector<Value> results;
  for (std::size_t i = 0; i < length(list) && !evaluator.spent(); ++i) {
    const Value ad = call.item(list, i);
    results.push_back(ad.type() == Type::ad ? evaluator.evaluate(expr, evaluator.open_context(ad)) : wrong(ad));
  }
  return results;
}

// As in HTCondor: while two ads are matched, a first argument that names an attribute which neither has leaves a named
// list undefined too. In parentheses it is an expression like any other.
Value listed_ads(const Call& call) {
  const bool lost = call.evaluator.other_side(call.scope) != Scope::none && is_reference(call.arguments[0]) &&
                    call.evaluator.definition(call.arguments[0], call.scope).expr == nullptr;
  return lost && is_reference(call.arguments[1].unwrapped()) ? Value() : call[1];
}

Value eval_in_each_context(const Call& call) {
  const Value list = listed_ads(call);
  return list.type() == Type::list ? call.list(in_each_context(call, list)) : wrong(list);
}

Value count_matches(const Call& call) {
  const Value list = listed_ads(call);
  if (list.type() != Type::list) return list.is_undefined() ? Value::of(0) : Value::error();
  std::size_t count = 0;
  for (const Value& result : in_each_context(call, list)) count += result.as_bool().value_or(false) ? 1 : 0;
  return Value::of(count);
}

constexpr Function kListFunctions[] = {
    {"size", 1, 1, size},
    {"member", 2, 2, member<Op::equal>},
    {"identicalMember", 2, 2, member<Op::is>},
    {"sum", 1, 1, summarize<Summary::sum>},
    {"avg", 1, 1, summarize<Summary::average>},
    {"min", 1, 1, summarize<Summary::minimum>},
    {"max", 1, 1, summarize<Summary::maximum>},
    {"anyCompare", 3, 3, compare_each<true>},
    {"allCompare", 3, 3, compare_each<false>},
    {"evalInEachContext", 2, 2, eval_in_each_context, Reads::listed_ads},
    {"countMatches", 2, 2, count_matches, Reads::listed_ads},
};

}  // namespace

std::span<const Function> list_functions() { return kListFunctions; }

}  // namespace gleaner::classad
