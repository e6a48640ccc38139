// classad/cell.h (internal): a value as a table keeps it. It owns nothing, so copying one costs nothing.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "classad/node.h"

namespace gleaner::classad {

struct Cell {
  enum class Type : std::uint8_t {
    unread,  // These three are found only in columns.
    absent,
    tree,
    unknown,  // Left to the plain evaluator.
    undefined,
    error,
    string,
    real,
    boolean,
    integer,
  };
  // A longer one is unknown, so that work on strings can be charged without measuring them.
  static constexpr std::size_t kLongestString = 2048;

  static Cell of(Type type) { return {type, 0}; }
  static Cell of(bool value) { return {Type::boolean, value ? 1 : 0}; }
  static Cell of(std::int64_t value) { return {Type::integer, value}; }
  static Cell of(double value) { return {Type::real, std::bit_cast<std::int64_t>(value)}; }
  // It is valid while the expression lives.
  static Cell of(const Expr& expr);
  // Unknown unless it is a number, a boolean, undefined or error.
  static Cell of_scalar(const Value& value);

  bool known() const { return type > Type::unknown; }
  bool integral() const { return type >= Type::boolean; }
  bool numeric() const { return type >= Type::real; }
  double real() const { return type == Type::real ? std::bit_cast<double>(bits) : static_cast<double>(bits); }
  const Node* node() const { return std::bit_cast<const Node*>(bits); }
  std::string_view text() const { return static_cast<const StringNode*>(node())->text(); }

  std::optional<bool> as_bool() const {
    if (integral()) return bits != 0;
    return type == Type::real ? std::optional(real() != 0) : std::nullopt;
  }
  std::optional<double> as_real() const { return numeric() ? std::optional(real()) : std::nullopt; }
  explicit operator Value() const;  // Of a known one.
  Expr expr() const;                // Likewise, or of a tree.

  Type type = Type::unread;
  std::int64_t bits = 0;  // A number, or the address of a string's or a tree's node.
};

// A lane is a place among the rows that are being evaluated together.
using Lane = std::uint16_t;
using Lanes = std::span<const Lane>;

// A cell for each lane, or one that stands for them all.
class Cells {
 public:
  Cells(Cell all) : all_(all) {}
  explicit Cells(const Cell* each) : each_(each) {}

  bool uniform() const { return each_ == nullptr; }
  const Cell& operator[](std::size_t lane) const { return each_ != nullptr ? each_[lane] : all_; }

 private:
  const Cell* each_ = nullptr;
  Cell all_;
};

// An operator other than &&, || and ?:, on each of the lanes. `out` may be where an operand is.
Cells combine_cells(Op op, const Cells& operand, Lanes lanes, Cell* out);
Cells combine_cells(Op op, const Cells& left, const Cells& right, Lanes lanes, Cell* out);

}  // namespace gleaner::classad
