#include "classad/cell.h"

#include <array>
#include <cstddef>
#include <functional>

#include "classad/ascii.h"
#include "classad/operators.h"

namespace gleaner::classad {
namespace {

// The operators' own code settles whatever the loops below have no short way for.
[[gnu::noinline]] Cell combine_slowly(Op op, Cell left, Cell right) {
  if (!left.known() || !right.known()) return Cell::of(Cell::Type::unknown);
  return Cell::of_scalar(apply(op, Value(left), Value(right)));
}

template <class Rule>
[[gnu::flatten]] Cells in_each_lane(const Cells& left, const Cells& right, Lanes lanes, Cell* out, Rule rule) {
  if (left.uniform() && right.uniform()) return rule(left[0], right[0]);
  if (right.uniform()) {
    const Cell* each = &left[0];
    const Cell all = right[0];
    for (const Lane lane : lanes) out[lane] = rule(each[lane], all);
  } else if (left.uniform()) {
    const Cell all = left[0];
    const Cell* each = &right[0];
    for (const Lane lane : lanes) out[lane] = rule(all, each[lane]);
  } else {
    const Cell* lefts = &left[0];
    const Cell* rights = &right[0];
    for (const Lane lane : lanes) out[lane] = rule(lefts[lane], rights[lane]);
  }
  return Cells(out);
}

template <class Order>
Cells compare_lanes(Op op, const Cells& left, const Cells& right, Lanes lanes, Cell* out) {
  struct Verdict {
    std::int64_t left, right;
    bool holds;
  };
  std::array<Verdict, 32> verdicts{};
  return in_each_lane(left, right, lanes, out, [&](Cell a, Cell b) {
    if (a.integral() && b.integral()) return Cell::of(Order()(a.bits, b.bits));
    if (a.numeric() && b.numeric()) return Cell::of(Order()(a.real(), b.real()));
    if (a.type == Cell::Type::string && b.type == Cell::Type::string) {
      if (a.bits == b.bits) return Cell::of(Order()(0, 0));
      // Many rows share a few strings, and most often the other side is one string.
      Verdict& known =
          verdicts[static_cast<std::size_t>(a.bits ^ b.bits) / alignof(std::max_align_t) % verdicts.size()];
      if (known.left != a.bits || known.right != b.bits) {
        known = {a.bits, b.bits, Order()(compare_folded(a.text(), b.text()), 0)};
      }
      return Cell::of(known.holds);
    }
    if ((a.type == Cell::Type::undefined && b.numeric()) || (b.type == Cell::Type::undefined && a.numeric())) {
      return Cell::of(Cell::Type::undefined);
    }
    return combine_slowly(op, a, b);
  });
}

Cells identify_lanes(Op op, const Cells& left, const Cells& right, Lanes lanes, Cell* out) {
  return in_each_lane(left, right, lanes, out, [op](Cell a, Cell b) {
    if (!a.known() || !b.known() || a.type == Cell::Type::real) return combine_slowly(op, a, b);
    const bool same = a.type == b.type && (a.bits == b.bits || (a.type == Cell::Type::string && a.text() == b.text()));
    return Cell::of(same == (op == Op::is));
  });
}

template <class Arithmetic>
Cells calculate_lanes(Op op, const Cells& left, const Cells& right, Lanes lanes, Cell* out) {
  return in_each_lane(left, right, lanes, out, [op](Cell a, Cell b) {
    if (a.integral() && b.integral()) {
      if (op == Op::divide) return b.bits > 0 ? Cell::of(a.bits / b.bits) : combine_slowly(op, a, b);
      return Cell::of(static_cast<std::int64_t>(
          Arithmetic()(static_cast<std::uint64_t>(a.bits), static_cast<std::uint64_t>(b.bits))));
    }
    if (a.numeric() && b.numeric()) {
      const double result = Arithmetic()(a.real(), b.real());
      if (result - result == 0) return Cell::of(result);  // It is finite.
    }
    return combine_slowly(op, a, b);
  });
}

}  // namespace

Cell Cell::of(const Expr& expr) {
  const Node* node = Node::of(expr);
  if (node != nullptr && node->kind != Expr::Kind::literal) return {Type::tree, std::bit_cast<std::int64_t>(node)};
  if (node == nullptr || node->type != Value::Type::string) return of_scalar(*expr.literal());
  const Cell cell{Type::string, std::bit_cast<std::int64_t>(node)};
  return cell.text().size() <= kLongestString ? cell : of(Type::unknown);
}

Cell Cell::of_scalar(const Value& value) {
  switch (value.type()) {
    case Value::Type::undefined:
      return of(Type::undefined);
    case Value::Type::error:
      return of(Type::error);
    case Value::Type::boolean:
      return of(*value.as_bool());
    case Value::Type::integer:
      return of(*value.as_int());
    case Value::Type::real:
      return of(*value.as_real());
    default:
      return of(Type::unknown);
  }
}

Cell::operator Value() const {
  switch (type) {
    case Type::undefined:
      return {};
    case Type::boolean:
      return Value::of(bits != 0);
    case Type::integer:
      return Value::of(bits);
    case Type::real:
      return Value::of(real());
    case Type::string:
      return *expr().literal();
    default:
      return Value::error();
  }
}

Expr Cell::expr() const {
  return type == Type::string || type == Type::tree ? Node::share(node()) : Expr::of(Value(*this));
}

Cells combine_cells(Op op, const Cells& operand, Lanes lanes, Cell* out) {
  return in_each_lane(operand, Cell(), lanes, out, [op](Cell a, Cell) {
    if (op == Op::logical_not && a.integral()) return Cell::of(a.bits == 0);
    return a.known() ? Cell::of_scalar(apply(op, Value(a))) : a;
  });
}

Cells combine_cells(Op op, const Cells& left, const Cells& right, Lanes lanes, Cell* out) {
  switch (op) {
    case Op::equal:
      return compare_lanes<std::equal_to<>>(op, left, right, lanes, out);
    case Op::not_equal:
      return compare_lanes<std::not_equal_to<>>(op, left, right, lanes, out);
    case Op::less:
      return compare_lanes<std::less<>>(op, left, right, lanes, out);
    case Op::less_equal:
      return compare_lanes<std::less_equal<>>(op, left, right, lanes, out);
    case Op::greater:
      return compare_lanes<std::greater<>>(op, left, right, lanes, out);
    case Op::greater_equal:
      return compare_lanes<std::greater_equal<>>(op, left, right, lanes, out);
    case Op::is:
    case Op::isnt:
      return identify_lanes(op, left, right, lanes, out);
    case Op::add:
      return calculate_lanes<std::plus<>>(op, left, right, lanes, out);
    case Op::subtract:
      return calculate_lanes<std::minus<>>(op, left, right, lanes, out);
    case Op::multiply:
      return calculate_lanes<std::multiplies<>>(op, left, right, lanes, out);
    case Op::divide:
      return calculate_lanes<std::divides<>>(op, left, right, lanes, out);
    default:
      return in_each_lane(left, right, lanes, out, [op](Cell a, Cell b) { return combine_slowly(op, a, b); });
  }
}

}  // namespace gleaner::classad
