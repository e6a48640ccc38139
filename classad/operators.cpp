#include "classad/operators.h"

#include <cmath>

#include "classad/ascii.h"
#include "classad/times.h"

namespace gleaner::classad {
namespace {

using Type = Value::Type;

bool is_integral(const Value& value) { return value.type() == Type::integer || value.type() == Type::boolean; }
bool is_numeric(const Value& value) { return is_integral(value) || value.type() == Type::real; }
Value wrapped(std::uint64_t bits) { return Value::of(static_cast<std::int64_t>(bits)); }

template <class T>
Value ordered(Op op, T a, T b) {
  switch (op) {
    case Op::equal:
      return Value::of(a == b);
    case Op::not_equal:
      return Value::of(a != b);
    case Op::less:
      return Value::of(a < b);
    case Op::less_equal:
      return Value::of(a <= b);
    case Op::greater:
      return Value::of(a > b);
    default:
      return Value::of(a >= b);
  }
}

Value compare(Op op, const Value& a, const Value& b) {
  if (is_integral(a) && is_integral(b)) return ordered(op, *a.as_int(), *b.as_int());
  if (is_numeric(a) && is_numeric(b)) return ordered(op, *a.as_real(), *b.as_real());
  if (a.type() != b.type()) return Value::error();
  switch (a.type()) {
    case Type::string:
      return ordered(op, compare_folded(*a.as_string_view(), *b.as_string_view()), 0);
    case Type::absolute_time:
      return ordered(op, a.as_absolute_time()->seconds, b.as_absolute_time()->seconds);
    case Type::relative_time:
      return ordered(op, a.as_relative_time()->seconds, b.as_relative_time()->seconds);
    default:
      return Value::error();
  }
}

Value identical(bool wanted, const Value& a, const Value& b) {
  if (a.type() != b.type()) return Value::of(!wanted);
  if (a.type() == Type::string || a.type() == Type::absolute_time || a.is_undefined() || a.is_error()) {
    return Value::of((a == b) == wanted);
  }
  return compare(wanted ? Op::equal : Op::not_equal, a, b);
}

Value bitwise(Op op, const Value& left, const Value& right) {
  if (left.type() != Type::integer || right.type() != Type::integer) return Value::error();
  const auto a = static_cast<std::uint64_t>(*left.as_int());
  const auto b = static_cast<std::uint64_t>(*right.as_int());
  switch (op) {
    case Op::bit_or:
      return wrapped(a | b);
    case Op::bit_xor:
      return wrapped(a ^ b);
    case Op::bit_and:
      return wrapped(a & b);
    case Op::shift_left:
      return wrapped(a << (b % 64));
    case Op::shift_right:
      return Value::of(*left.as_int() >> (b % 64));
    default:
      return wrapped(a >> (b % 64));
  }
}

Value integer_arithmetic(Op op, std::int64_t a, std::int64_t b) {
  if (op == Op::add) return wrapped(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  if (op == Op::subtract) return wrapped(static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b));
  if (op == Op::multiply) return wrapped(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
  if (b == 0) return Value::error();
  if (a == INT64_MIN && b == -1) return Value::of(op == Op::divide ? INT64_MAX : 0);
  return Value::of(op == Op::divide ? a / b : a % b);
}

Value real_arithmetic(Op op, double a, double b) {
  if (op == Op::modulo) return Value::error();
  const double result = op == Op::add ? a + b : op == Op::subtract ? a - b : op == Op::multiply ? a * b : a / b;
  return result == HUGE_VAL ? Value::error() : Value::of(result);  // As in HTCondor, -infinity and NaN are values.
}

Value time_arithmetic(Op op, const Value& a, const Value& b) {
  const auto moment = a.as_absolute_time();
  const auto span = a.as_relative_time();
  const auto other_moment = b.as_absolute_time();
  const auto other_span = b.as_relative_time();
  const bool sum = op == Op::add || op == Op::subtract;
  const double sign = op == Op::subtract ? -1 : 1;
  if (sum && moment && other_span) {
    return absolute_time(static_cast<double>(moment->seconds) + sign * std::trunc(other_span->seconds), moment->offset);
  }
  if (sum && span && other_span) return relative_time(span->seconds + sign * other_span->seconds);
  if (op == Op::add && span && other_moment) return time_arithmetic(op, b, a);
  if (op == Op::subtract && moment && other_moment) {
    return relative_time(static_cast<double>(moment->seconds) - static_cast<double>(other_moment->seconds));
  }
  if (op == Op::multiply && span && b.is_number()) return relative_time(span->seconds * *b.as_real());
  if (op == Op::multiply && other_span && a.is_number()) return time_arithmetic(op, b, a);
  if (op == Op::divide && span && b.is_number()) return relative_time(span->seconds / *b.as_real());
  return Value::error();
}

}  // namespace

Value apply(Op op, const Value& operand) {
  if (operand.is_undefined()) return {};
  if (op == Op::logical_not) {
    const std::optional<bool> truth = operand.as_bool();
    return truth ? Value::of(!*truth) : Value::error();
  }
  if (op == Op::bit_not) return operand.type() == Type::integer ? Value::of(~*operand.as_int()) : Value::error();
  if (!operand.is_number() && operand.type() != Type::relative_time) return Value::error();
  if (op == Op::plus) return operand;
  if (operand.type() == Type::integer) return integer_arithmetic(Op::subtract, 0, *operand.as_int());
  if (operand.type() == Type::real) return Value::of(-*operand.as_real());
  return relative_time(-operand.as_relative_time()->seconds);
}

Value apply(Op op, const Value& left, const Value& right) {
  if (op == Op::is || op == Op::isnt) return identical(op == Op::is, left, right);
  if (left.is_error() || right.is_error()) return Value::error();
  if (left.is_undefined() || right.is_undefined()) return {};
  if (op >= Op::equal && op <= Op::greater_equal) return compare(op, left, right);
  if (op < Op::add) return bitwise(op, left, right);
  if (is_integral(left) && is_integral(right)) return integer_arithmetic(op, *left.as_int(), *right.as_int());
  if (is_numeric(left) && is_numeric(right)) return real_arithmetic(op, *left.as_real(), *right.as_real());
  return time_arithmetic(op, left, right);
}

}  // namespace gleaner::classad
