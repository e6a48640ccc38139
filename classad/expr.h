// classad/expr.h: an expression, as a one-word handle on an immutable tree that any thread may share.
// The builders add parentheses where precedence needs them, so every tree prints as text that parses back to it.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "classad/name.h"

namespace gleaner::classad {

class ClassAd;
class Value;
struct Node;

enum class Op : std::uint8_t {
  // Unary.
  plus,
  negate,
  logical_not,
  bit_not,
  // Binary.
  logical_or,
  logical_and,
  bit_or,
  bit_xor,
  bit_and,
  equal,
  not_equal,
  is,    // =?=
  isnt,  // =!=
  less,
  less_equal,
  greater,
  greater_equal,
  shift_left,
  shift_right,
  shift_right_unsigned,
  add,
  subtract,
  multiply,
  divide,
  modulo,
  elvis,  // ?:
};

// As it is written: "&&".
std::string_view spelling(Op op);

class Expr {
 public:
  enum class Kind : std::uint8_t {
    literal,      // literal(): undefined, error, a boolean, an integer, a finite real or a string
    attribute,    // name()
    absolute,     // .name(), looked up in the outermost ad
    select,       // operands()[0].name(); MY.x and TARGET.x are selects on the attributes MY and TARGET
    subscript,    // operands()[0][operands()[1]]
    unary,        // op() operands()[0]
    binary,       // Two or more operands(), joined by op() from the left: a || b || c is one node
    conditional,  // operands()[0] ? operands()[1] : operands()[2]
    parentheses,  // (operands()[0])
    call,         // name()(operands()...)
    list,         // {operands()...}
    ad,           // ad()
  };

  Expr() = default;  // The literal undefined.
  Expr(const Expr& other) : bits_(other.bits_) {
    if (counted()) retain();
  }
  Expr(Expr&& other) noexcept : bits_(std::exchange(other.bits_, 0)) {}
  Expr& operator=(Expr other) noexcept {
    std::swap(bits_, other.bits_);
    return *this;
  }
  ~Expr() {
    if (counted()) release();
  }

  template <std::integral T>
  static Expr of(T value) {
    if constexpr (std::same_as<T, bool>) {
      return of_bool(value);
    } else {
      return of_int(static_cast<std::int64_t>(value));
    }
  }
  static Expr of(double value);
  static Expr of(std::string_view value);
  static Expr of(const char* value) { return of(std::string_view(value)); }
  static Expr of(const std::string& value) { return of(std::string_view(value)); }
  static Expr of(const Value& value);
  static Expr of(const ClassAd& ad);

  static Expr attribute(Name name);
  static Expr absolute(Name name);
  static Expr select(Expr base, Name name);
  static Expr subscript(Expr base, Expr index);
  static Expr unary(Op op, Expr operand);
  static Expr binary(Op op, Expr left, Expr right);
  static Expr chain(Op op, std::vector<Expr> operands);  // One operand or more. Use it to join many.
  static Expr conditional(Expr condition, Expr then, Expr otherwise);
  static Expr parentheses(Expr inner);
  static Expr call(Name function, std::vector<Expr> arguments);
  static Expr list(std::vector<Expr> items);

  Kind kind() const;
  std::optional<Value> literal() const;
  std::span<const Expr> operands() const;  // Empty for the kinds that have none.
  const Name& name() const;                // Likewise.
  Op op() const;                           // Only for unary and binary.
  const ClassAd& ad() const;               // Only for ad.
  int depth() const;                       // 1 for a leaf.

  // What is inside any enclosing parentheses.
  const Expr& unwrapped() const;

  // Equal for copies of one handle, and for as long as one lives no other tree has it: a key for caches.
  std::uint64_t identity() const { return bits_; }

  // The same tree. Names ignore case, strings don't, and 1 differs from 1.0.
  bool operator==(const Expr& other) const;

 private:
  friend struct Node;

  static Expr of_bool(bool value);
  static Expr of_int(std::int64_t value);
  bool counted() const { return (bits_ & 3) == 0 && bits_ != 0; }
  void retain() const;
  void release() const;

  std::uint64_t bits_ = 0;  // A small literal, or the address of a Node: see classad/node.h.
};

// The clauses of a && b && (c && d), each without its outer parentheses. Any other expression is one clause.
std::vector<Expr> conjuncts(const Expr& expr);

// In the current syntax, on one line. Parsing it gives the same tree.
std::string to_string(const Expr& expr);

}  // namespace gleaner::classad
