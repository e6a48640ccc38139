// classad/node.h (internal): what an Expr's word holds.
// Its low two bits say: 00 the address of a Node (or, if all is zero, undefined); 01 an integer that fits 62 bits;
// 10 a real whose last two bits are zero; 11 error, false or true. So most literals take no memory of their own.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "classad/classad.h"

namespace gleaner::classad {

struct Function;

// What a name means where no attribute has it.
enum class Keyword : std::uint8_t { none, my, self, target, parent, root, current_time };

struct Node {
  static constexpr std::uint64_t kSmallInteger = 1;
  static constexpr std::uint64_t kSmallReal = 2;
  static constexpr std::uint64_t kError = 3;
  static constexpr std::uint64_t kFalse = 7;
  static constexpr std::uint64_t kTrue = 11;

  // Null for a small literal.
  static const Node* of(const Expr& expr) {
    return expr.counted() ? reinterpret_cast<const Node*>(expr.bits_) : nullptr;  // NOLINT(performance-no-int-to-ptr)
  }
  static Expr from_bits(std::uint64_t bits) {
    Expr expr;
    expr.bits_ = bits;
    return expr;
  }
  static Expr adopt(const Node* node) { return from_bits(reinterpret_cast<std::uint64_t>(node)); }
  static Expr share(const Node* node) {
    node->references.fetch_add(1, std::memory_order_relaxed);
    return adopt(node);
  }

  mutable std::atomic<std::uint32_t> references = 1;
  Expr::Kind kind = Expr::Kind::literal;
  Value::Type type = Value::Type::undefined;  // Of a literal.
  std::uint16_t depth = 1;
};

struct NumberNode : Node {
  std::int64_t bits = 0;
};

// The text follows it in the same allocation.
struct StringNode : Node {
  std::size_t size = 0;
  std::string_view text() const { return {reinterpret_cast<const char*>(this) + sizeof(StringNode), size}; }
};

struct TreeNode : Node {
  Op op = Op::plus;
  Keyword keyword = Keyword::none;
  std::uint32_t weight = 0;
  Name name;
  const Function* function = nullptr;  // Null if a call names none that we have.
  std::vector<Expr> operands;
};

struct AdNode : Node {
  std::uint32_t weight = 0;
  ClassAd ad;
};

// Roughly the bytes that printing takes. A tree that shares its branches can weigh far more than the memory it uses.
std::size_t weight(const Expr& expr);

// Of an attribute, absolute or select; none for the other kinds.
Keyword keyword(const Expr& expr);

}  // namespace gleaner::classad
