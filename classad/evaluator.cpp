#include "classad/evaluator.h"

#include "classad/functions.h"
#include "classad/operators.h"

namespace gleaner::classad {
namespace {

using Kind = Expr::Kind;
using Type = Value::Type;

constexpr std::size_t kFirstNested = 2;

// A condition that is neither true nor false stays undefined, or else is an error.
Value not_a_condition(const Value& value) { return value.is_undefined() ? Value() : Value::error(); }

}  // namespace

Value Evaluator::run(const Expr& expr) {
  Value result = detach(evaluate(expr, Scope::my));
  return spent() ? Value::error() : std::move(result);
}

Value Evaluator::evaluate(const Expr& expr, Scope scope) {
  const Descent descent(*this);
  if (!spend(1)) return Value::error();
  const Node* any = Node::of(expr);
  if (any == nullptr || any->kind == Kind::literal) return *expr.literal();
  if (any->kind == Kind::ad) return open_ad(expr, scope);
  const auto& node = *static_cast<const TreeNode*>(any);
  switch (node.kind) {
    case Kind::attribute:
      return attribute(node, scope);
    case Kind::absolute:
      return value_of(search(node.name, root_of(scope)), node.keyword, root_of(scope));
    case Kind::select:
      return select(node, scope);
    case Kind::subscript:
      return subscript(node, scope);
    case Kind::unary:
      return unary(node, scope);
    case Kind::binary:
      if (node.op == Op::logical_and || node.op == Op::logical_or) return logic(node, scope);
      return node.op == Op::elvis ? elvis(node, scope) : binary(node, scope);
    case Kind::conditional:
      return conditional(node, scope);
    case Kind::parentheses:
      return evaluate(node.operands[0], scope);
    case Kind::call:
      return call(node, scope);
    default:
      return {Type::list, expr, static_cast<std::int32_t>(scope)};
  }
}

const Evaluator::NestedAd* Evaluator::nested(Scope scope) const {
  return scope > Scope::target ? &nested_[static_cast<std::size_t>(scope) - kFirstNested] : nullptr;
}

const ClassAd& Evaluator::ad_of(Scope scope) const {
  if (const NestedAd* inner = nested(scope)) return inner->tree.ad();
  return scope == Scope::my ? *my_ : *target_;
}

Scope Evaluator::root_of(Scope scope) const { return scope > Scope::target ? nested(scope)->root : scope; }

Scope Evaluator::other_side(Scope scope) const {
  if (target_ == nullptr) return Scope::none;
  return root_of(scope) == Scope::my ? Scope::target : Scope::my;
}

Value Evaluator::ad_value(Scope scope) const {
  if (scope == Scope::none) return {};
  return {Type::ad, Expr(), static_cast<std::int32_t>(scope)};
}

Value Evaluator::open_ad(Expr tree, Scope parent, bool sees_other_side) {
  if (!spend_memory(2 * sizeof(NestedAd))) return Value::error();
  nested_.push_back({std::move(tree), parent, root_of(parent), sees_other_side});
  return ad_value(static_cast<Scope>(nested_.size() - 1 + kFirstNested));
}

Scope Evaluator::open_context(const Value& ad) {
  const NestedAd* inner = nested(scope_of(ad));
  return inner != nullptr ? scope_of(open_ad(inner->tree, inner->parent, true)) : scope_of(ad);
}

Evaluator::Definition Evaluator::search(const Name& name, Scope scope) {
  if (!spend_reading(name.text().size())) return {};
  for (; scope > Scope::target; scope = nested(scope)->parent) {
    if (!spend(1)) return {};
    if (const Expr* expr = ad_of(scope).find(name)) return {expr, scope};
  }
  return {ad_of(scope).find(name), scope};
}

Evaluator::Definition Evaluator::search_both_sides(const Name& name, Scope scope) {
  const Definition found = search(name, scope);
  if (found.expr != nullptr || target_ == nullptr) return found;
  const NestedAd* inner = nested(scope);
  return inner == nullptr || inner->sees_other_side ? search(name, other_side(scope)) : found;
}

Evaluator::Definition Evaluator::definition(const Expr& reference, Scope scope) {
  if (reference.kind() == Kind::attribute) return search_both_sides(reference.name(), scope);
  if (reference.kind() == Kind::absolute) return search(reference.name(), root_of(scope));
  if (reference.kind() != Kind::select) return {};
  const Value base = select_base(reference.operands()[0], scope);
  return base.type() == Type::ad ? search(reference.name(), scope_of(base)) : Definition{};
}

Value Evaluator::value_of(Definition found, Keyword meaning, Scope scope) {
  if (found.expr != nullptr) return evaluate(*found.expr, found.scope);
  switch (meaning) {
    case Keyword::my:
    case Keyword::self:
      return ad_value(scope);
    case Keyword::target:
      return ad_value(other_side(scope));
    case Keyword::parent:
      return ad_value(scope > Scope::target ? nested(scope)->parent : Scope::none);
    case Keyword::root:
      return ad_value(root_of(scope));
    case Keyword::current_time:
      return Value::of(current_time());
    default:
      return {};
  }
}

Value Evaluator::attribute(const TreeNode& node, Scope scope) {
  const bool plain = node.keyword == Keyword::none;
  return value_of(plain ? search_both_sides(node.name, scope) : search(node.name, scope), node.keyword, scope);
}

// Before a dot, MY and TARGET always mean the ads: a job's own attribute called Target can't break its matching.
Value Evaluator::select_base(const Expr& base, Scope scope) {
  const Node* node = Node::of(base);
  if (node != nullptr && node->kind == Kind::attribute) {
    const Keyword meaning = static_cast<const TreeNode*>(node)->keyword;
    if (meaning == Keyword::my || meaning == Keyword::target) return value_of({}, meaning, scope);
  }
  return evaluate(base, scope);
}

Value Evaluator::select(const TreeNode& node, Scope scope) {
  return select_from(select_base(node.operands[0], scope), node);
}

Value Evaluator::select_from(const Value& base, const TreeNode& node) {
  if (base.type() == Type::ad) return value_of(search(node.name, scope_of(base)), node.keyword, scope_of(base));
  if (base.type() != Type::list) return not_a_condition(base);
  const Descent descent(*this, 2);
  std::vector<Value> selected;
  for (std::size_t i = 0; i < items(base).size() && !spent(); ++i) selected.push_back(select_from(item(base, i), node));
  return make_list(std::move(selected), scope_of(base));
}

Value Evaluator::subscript(const TreeNode& node, Scope scope) {
  const Value base = evaluate(node.operands[0], scope);
  const Value index = evaluate(node.operands[1], scope);
  if (base.is_error() || index.is_error()) return Value::error();
  if (base.is_undefined() || index.is_undefined()) return {};
  if (base.type() == Type::list && index.type() == Type::integer) {
    const auto place = static_cast<std::size_t>(index.number_);
    return place < items(base).size() ? item(base, place) : Value::error();
  }
  if (base.type() != Type::ad || index.type() != Type::string) return Value::error();
  const std::string_view name = *index.as_string_view();
  if (!spend_reading(name.size())) return Value::error();
  return value_of({ad_of(scope_of(base)).find(name), scope_of(base)}, Keyword::none, scope);
}

Value Evaluator::unary(const TreeNode& node, Scope scope) { return apply(node.op, evaluate(node.operands[0], scope)); }

Value Evaluator::combine(Op op, const Value& left, const Value& right) {
  if (left.type() == Type::string && right.type() == Type::string) spend_reading(left.as_string_view()->size());
  return apply(op, left, right);
}

Value Evaluator::binary(const TreeNode& node, Scope scope) {
  Value result = evaluate(node.operands[0], scope);
  for (std::size_t i = 1; i < node.operands.size() && !spent(); ++i) {
    result = combine(node.op, result, evaluate(node.operands[i], scope));
  }
  return result;
}

Value Evaluator::logic(const TreeNode& node, Scope scope) {
  const bool deciding = node.op == Op::logical_or;
  bool undefined = false;
  for (const Expr& operand : node.operands) {
    const Value value = evaluate(operand, scope);
    if (value.is_undefined()) {
      undefined = true;
      continue;
    }
    const std::optional<bool> truth = value.as_bool();
    if (!truth) return Value::error();
    if (*truth == deciding) return Value::of(deciding);
  }
  return undefined ? Value() : Value::of(!deciding);
}

Value Evaluator::elvis(const TreeNode& node, Scope scope) {
  for (const Expr& operand : node.operands) {
    if (Value value = evaluate(operand, scope); !value.is_undefined()) return value;
  }
  return {};
}

Value Evaluator::conditional(const TreeNode& node, Scope scope) {
  const Value condition = evaluate(node.operands[0], scope);
  const std::optional<bool> truth = condition.as_bool();
  return truth ? evaluate(node.operands[*truth ? 1 : 2], scope) : not_a_condition(condition);
}

Value Evaluator::call(const TreeNode& node, Scope scope) {
  const Function* function = node.function;
  const std::size_t count = node.operands.size();
  if (function == nullptr || count < function->fewest || count > function->most) return Value::error();
  const Descent descent(*this);  // A function's frames are larger than an operator's.
  const Call arguments{*this, scope, node.operands};
  return function->run(arguments);
}

bool Evaluator::spend_memory(std::size_t bytes) {
  if (spent() || bytes > bytes_left_) return give_up();
  bytes_left_ -= bytes;
  return true;
}

Value Evaluator::make_string(std::string_view text) {
  return spend_memory(text.size()) ? Value::of(text) : Value::error();
}

Value Evaluator::make_list(std::vector<Value> values, Scope scope) {
  for (Value& value : values) {
    value = detach(std::move(value));
    if (!spend(1) || !spend_memory(weight(value.tree_))) return Value::error();
  }
  if (spent()) return Value::error();
  Value list = Value::of(values);
  list.extra_ = static_cast<std::int32_t>(scope);
  return list;
}

Expr Evaluator::as_written(const Value& value) {
  if (value.type() != Type::ad) return Expr::of(value);
  if (const NestedAd* inner = nested(scope_of(value))) return inner->tree;
  Expr copy = Expr::of(ad_of(scope_of(value)));
  spend(copy.ad().size());
  return copy;
}

Value Evaluator::detach(Value value) {
  if (spent()) return Value::error();
  if (value.type() == Type::ad) return {Type::ad, as_written(value), 0};
  if (value.type() != Type::list) return value;
  const Descent descent(*this, 3);
  std::vector<Value> values;
  for (std::size_t i = 0; i < items(value).size() && !spent(); ++i) values.push_back(item(value, i));
  return make_list(std::move(values), Scope::my);
}

}  // namespace gleaner::classad
