#include "classad/expr.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>
#include <iterator>
#include <new>

#include "classad/ascii.h"
#include "classad/functions.h"
#include "classad/node.h"
#include "classad/syntax.h"
#include "classad/times.h"

namespace gleaner::classad {
namespace {

using Kind = Expr::Kind;

constexpr std::size_t kNodeWeight = 8;

constinit const Name kNoName;

const TreeNode* tree_node(const Expr& expr) {
  const Node* node = Node::of(expr);
  const bool is_tree = node != nullptr && node->kind != Kind::literal && node->kind != Kind::ad;
  return is_tree ? static_cast<const TreeNode*>(node) : nullptr;
}

Keyword keyword_of(std::string_view name) {
  constexpr std::pair<std::string_view, Keyword> kKeywords[] = {
      {"my", Keyword::my},         {"target", Keyword::target},
      {"other", Keyword::target},  {"self", Keyword::self},
      {"parent", Keyword::parent}, {"root", Keyword::root},
      {"toplevel", Keyword::root}, {"CurrentTime", Keyword::current_time},
  };
  for (const auto& [word, meaning] : kKeywords) {
    if (equal_folded(name, word)) return meaning;
  }
  return Keyword::none;
}

template <class Parent>
void count_child(Parent& parent, const Expr& child, const Name& name) {
  parent.depth = static_cast<std::uint16_t>(std::clamp<int>(child.depth() + 1, parent.depth, UINT16_MAX));
  parent.weight =
      static_cast<std::uint32_t>(std::min<std::size_t>(parent.weight + weight(child) + name.text().size(), UINT32_MAX));
}

Expr make_tree(Kind kind, std::vector<Expr> operands, Name name = {}, Op op = Op::plus) {
  auto* node = new TreeNode;
  node->kind = kind;
  node->op = op;
  node->weight = static_cast<std::uint32_t>(kNodeWeight + name.text().size());
  for (const Expr& operand : operands) count_child(*node, operand, kNoName);
  if (kind == Kind::call) {
    node->function = find_function(name.text());
  } else if (!name.empty()) {
    node->keyword = keyword_of(name.text());
  }
  node->name = std::move(name);
  node->operands = std::move(operands);
  return Node::adopt(node);
}

Expr make_number(Value::Type type, std::int64_t bits) {
  auto* node = new NumberNode;
  node->type = type;
  node->bits = bits;
  return Node::adopt(node);
}

// Its value, if it is a numeric literal.
std::optional<Value> number_in(const Expr& expr) {
  std::optional<Value> value = expr.literal();
  return value && value->is_number() ? value : std::nullopt;
}

int precedence_of(const Expr& expr) {
  if (const auto number = number_in(expr); number && std::signbit(*number->as_real())) return kUnaryPrecedence;
  if (expr.kind() == Kind::unary || expr.kind() == Kind::binary) return precedence(expr.op());
  return expr.kind() == Kind::conditional ? kConditionalPrecedence : kPostfixPrecedence;
}

// In parentheses, unless it binds at least this tightly.
Expr binding(int wanted, Expr expr) {
  return precedence_of(expr) >= wanted ? std::move(expr) : Expr::parentheses(std::move(expr));
}

bool is_chain_of(Op op, const Expr& expr) { return expr.kind() == Kind::binary && expr.op() == op; }

}  // namespace

std::size_t weight(const Expr& expr) {
  const Node* node = Node::of(expr);
  if (node == nullptr) return kNodeWeight;
  if (node->kind == Kind::ad) return static_cast<const AdNode*>(node)->weight;
  if (node->kind != Kind::literal) return static_cast<const TreeNode*>(node)->weight;
  return kNodeWeight + (node->type == Value::Type::string ? static_cast<const StringNode*>(node)->size : 0);
}

Keyword keyword(const Expr& expr) {
  const TreeNode* node = tree_node(expr);
  return node != nullptr ? node->keyword : Keyword::none;
}

void Expr::retain() const { Node::of(*this)->references.fetch_add(1, std::memory_order_relaxed); }

void Expr::release() const {
  const Node* node = Node::of(*this);
  if (node->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (node->kind == Kind::ad) {
    delete static_cast<const AdNode*>(node);
  } else if (node->kind != Kind::literal) {
    delete static_cast<const TreeNode*>(node);
  } else if (node->type == Value::Type::string) {
    ::operator delete(const_cast<Node*>(node));
  } else {
    delete static_cast<const NumberNode*>(node);
  }
}

Expr Expr::of_bool(bool value) { return Node::from_bits(value ? Node::kTrue : Node::kFalse); }

Expr Expr::of_int(std::int64_t value) {
  const std::uint64_t shifted = static_cast<std::uint64_t>(value) << 2;
  if (static_cast<std::int64_t>(shifted) >> 2 == value) return Node::from_bits(shifted | Node::kSmallInteger);
  return make_number(Value::Type::integer, value);
}

Expr Expr::of(double value) {
  if (std::isnan(value)) return call("real", {of("NaN")});
  if (std::isinf(value)) return call("real", {of(value < 0 ? "-INF" : "INF")});
  const auto bits = std::bit_cast<std::uint64_t>(value);
  if ((bits & 3) == 0) return Node::from_bits(bits | Node::kSmallReal);
  return make_number(Value::Type::real, static_cast<std::int64_t>(bits));
}

Expr Expr::of(std::string_view value) {
  void* memory = ::operator new(sizeof(StringNode) + value.size());
  auto* node = new (memory) StringNode;
  node->type = Value::Type::string;
  node->size = value.size();
  value.copy(static_cast<char*>(memory) + sizeof(StringNode), value.size());
  return Node::adopt(node);
}

Expr Expr::of(const Value& value) {
  switch (value.type()) {
    case Value::Type::undefined:
      return {};
    case Value::Type::error:
      return Node::from_bits(Node::kError);
    case Value::Type::boolean:
      return of_bool(value.number_ != 0);
    case Value::Type::integer:
      return of_int(value.number_);
    case Value::Type::real:
      return of(*value.as_real());
    case Value::Type::absolute_time:
      return call("absTime", {of(format_time(*value.as_absolute_time()))});
    case Value::Type::relative_time: {
      const RelativeTime span = *value.as_relative_time();
      return call("relTime", {span.seconds == std::trunc(span.seconds) ? of(format_time(span)) : of(span.seconds)});
    }
    default:
      return value.tree_;
  }
}

Expr Expr::of(const ClassAd& ad) {
  auto* node = new AdNode;
  node->kind = Kind::ad;
  node->weight = kNodeWeight;
  node->ad = ad.flattened();
  for (const auto& [name, expr] : node->ad) count_child(*node, expr, name);
  return Node::adopt(node);
}

Expr Expr::attribute(Name name) { return make_tree(Kind::attribute, {}, std::move(name)); }

Expr Expr::absolute(Name name) { return make_tree(Kind::absolute, {}, std::move(name)); }

Expr Expr::select(Expr base, Name name) {
  if (number_in(base)) base = parentheses(std::move(base));  // 5.x would read as a bad number.
  return make_tree(Kind::select, {binding(kPostfixPrecedence, std::move(base))}, std::move(name));
}

Expr Expr::subscript(Expr base, Expr index) {
  return make_tree(Kind::subscript, {binding(kPostfixPrecedence, std::move(base)), std::move(index)});
}

Expr Expr::unary(Op op, Expr operand) {
  assert(precedence(op) == kUnaryPrecedence);
  if (const auto number = number_in(operand); op == Op::negate && number && !std::signbit(*number->as_real())) {
    return number->type() == Value::Type::real ? of(-*number->as_real()) : of(-*number->as_int());
  }
  return make_tree(Kind::unary, {binding(kUnaryPrecedence, std::move(operand))}, {}, op);
}

Expr Expr::binary(Op op, Expr left, Expr right) { return chain(op, {std::move(left), std::move(right)}); }

Expr Expr::chain(Op op, std::vector<Expr> operands) {
  assert(!operands.empty() && precedence(op) != kUnaryPrecedence);
  if (operands.size() == 1) return std::move(operands[0]);
  if (op == Op::elvis) {
    // It groups from the right, which gives the same value, and its last operand may have a sign.
    const Expr last = binding(kUnaryPrecedence, std::move(operands.back()));
    operands.pop_back();
    for (Expr& operand : operands) operand = binding(kPostfixPrecedence, std::move(operand));
    const auto rest = is_chain_of(op, last) ? last.operands() : std::span(&last, 1);
    operands.insert(operands.end(), rest.begin(), rest.end());
  } else {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      operands[i] = binding(precedence(op) + (i == 0 ? 0 : 1), std::move(operands[i]));
    }
    if (is_chain_of(op, operands[0])) {
      const Expr first = std::move(operands[0]);
      operands.insert(operands.erase(operands.begin()), first.operands().begin(), first.operands().end());
    }
  }
  return make_tree(Kind::binary, std::move(operands), {}, op);
}

Expr Expr::conditional(Expr condition, Expr then, Expr otherwise) {
  return make_tree(Kind::conditional,
                   {binding(kConditionalPrecedence + 1, std::move(condition)), std::move(then), std::move(otherwise)});
}

Expr Expr::parentheses(Expr inner) { return make_tree(Kind::parentheses, {std::move(inner)}); }

Expr Expr::call(Name function, std::vector<Expr> arguments) {
  return make_tree(Kind::call, std::move(arguments), std::move(function));
}

Expr Expr::list(std::vector<Expr> items) { return make_tree(Kind::list, std::move(items)); }

Expr::Kind Expr::kind() const { return counted() ? Node::of(*this)->kind : Kind::literal; }

std::optional<Value> Expr::literal() const {
  if (const Node* node = Node::of(*this)) {
    if (node->kind != Kind::literal) return std::nullopt;
    if (node->type == Value::Type::string) return Value(node->type, *this, 0);
    return Value(node->type, static_cast<const NumberNode*>(node)->bits);
  }
  if ((bits_ & 3) == Node::kSmallInteger) return Value::of(static_cast<std::int64_t>(bits_) >> 2);
  if ((bits_ & 3) == Node::kSmallReal) {
    return Value(Value::Type::real, static_cast<std::int64_t>(bits_ ^ Node::kSmallReal));
  }
  if (bits_ == 0) return Value();
  return bits_ == Node::kError ? Value::error() : Value::of(bits_ == Node::kTrue);
}

std::span<const Expr> Expr::operands() const {
  const TreeNode* node = tree_node(*this);
  return node != nullptr ? std::span(node->operands) : std::span<const Expr>();
}

const Name& Expr::name() const {
  const TreeNode* node = tree_node(*this);
  return node != nullptr ? node->name : kNoName;
}

Op Expr::op() const {
  assert(kind() == Kind::unary || kind() == Kind::binary);
  return static_cast<const TreeNode*>(Node::of(*this))->op;
}

const ClassAd& Expr::ad() const {
  assert(kind() == Kind::ad);
  return static_cast<const AdNode*>(Node::of(*this))->ad;
}

int Expr::depth() const { return counted() ? Node::of(*this)->depth : 1; }

const Expr& Expr::unwrapped() const {
  const Expr* inner = this;
  while (inner->kind() == Kind::parentheses) inner = inner->operands().data();
  return *inner;
}

bool Expr::operator==(const Expr& other) const {
  if (bits_ == other.bits_) return true;
  if (!counted() || !other.counted() || kind() != other.kind()) return false;
  if (kind() == Kind::literal) return *literal() == *other.literal();
  if (kind() == Kind::ad) return ad() == other.ad();
  const TreeNode& a = *tree_node(*this);
  const TreeNode& b = *tree_node(other);
  return a.op == b.op && a.name == b.name && a.operands == b.operands;
}

std::vector<Expr> conjuncts(const Expr& expr) {
  const Expr& inner = expr.unwrapped();
  if (!is_chain_of(Op::logical_and, inner)) return {inner};
  std::vector<Expr> clauses;
  for (const Expr& operand : inner.operands()) {
    std::vector<Expr> more = conjuncts(operand);
    std::move(more.begin(), more.end(), std::back_inserter(clauses));
  }
  return clauses;
}

}  // namespace gleaner::classad
