#include "classad/value.h"

#include <bit>
#include <cmath>

#include "classad/classad.h"
#include "classad/node.h"

namespace gleaner::classad {

Value Value::of(double value) { return {Type::real, std::bit_cast<std::int64_t>(value)}; }

Value Value::of(std::string_view value) { return {Type::string, Expr::of(value), 0}; }

Value Value::of(const std::vector<Value>& items) {
  std::vector<Expr> trees;
  trees.reserve(items.size());
  for (const Value& item : items) trees.push_back(Expr::of(item));
  return {Type::list, Expr::list(std::move(trees)), 0};
}

Value Value::of(const ClassAd& ad) { return {Type::ad, Expr::of(ad), 0}; }

Value Value::of(AbsoluteTime time) {
  Value value(Type::absolute_time, time.seconds);
  value.extra_ = time.offset;
  return value;
}

Value Value::of(RelativeTime time) { return {Type::relative_time, std::bit_cast<std::int64_t>(time.seconds)}; }

std::optional<bool> Value::as_bool() const {
  if (type_ == Type::boolean || type_ == Type::integer) return number_ != 0;
  if (type_ == Type::real) return std::bit_cast<double>(number_) != 0;
  return std::nullopt;
}

std::optional<std::int64_t> Value::as_int() const {
  if (type_ == Type::boolean || type_ == Type::integer) return number_;
  if (type_ != Type::real) return std::nullopt;
  const auto real = std::bit_cast<double>(number_);
  if (std::isnan(real)) return std::nullopt;
  if (std::fabs(real) >= 0x1p63) return real < 0 ? INT64_MIN : INT64_MAX;
  return static_cast<std::int64_t>(real);
}

std::optional<double> Value::as_real() const {
  if (type_ == Type::boolean || type_ == Type::integer) return static_cast<double>(number_);
  if (type_ == Type::real) return std::bit_cast<double>(number_);
  return std::nullopt;
}

std::optional<std::string> Value::as_string() const {
  if (type_ != Type::string) return std::nullopt;
  return std::string(*as_string_view());
}

std::optional<std::string_view> Value::as_string_view() const {
  if (type_ != Type::string) return std::nullopt;
  return static_cast<const StringNode*>(Node::of(tree_))->text();
}

std::optional<std::vector<Value>> Value::as_list() const {
  if (type_ != Type::list) return std::nullopt;
  const ClassAd nothing;  // The items are constants.
  std::vector<Value> items;
  items.reserve(tree_.operands().size());
  for (const Expr& item : tree_.operands()) items.push_back(evaluate(item, nothing));
  return items;
}

const ClassAd* Value::as_ad() const { return tree_.kind() == Expr::Kind::ad ? &tree_.ad() : nullptr; }

std::optional<AbsoluteTime> Value::as_absolute_time() const {
  if (type_ != Type::absolute_time) return std::nullopt;
  return AbsoluteTime{number_, extra_};
}

std::optional<RelativeTime> Value::as_relative_time() const {
  if (type_ != Type::relative_time) return std::nullopt;
  return RelativeTime{std::bit_cast<double>(number_)};
}

bool Value::operator==(const Value& other) const {
  if (type_ != other.type_) return false;
  if (type_ == Type::string) return *as_string_view() == *other.as_string_view();
  if (type_ == Type::list || type_ == Type::ad) return tree_ == other.tree_;
  return number_ == other.number_ && extra_ == other.extra_;
}

}  // namespace gleaner::classad
