// classad/value.h: the result of evaluating an expression. It owns what it holds, and is cheap to copy.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "classad/expr.h"

namespace gleaner::classad {

struct AbsoluteTime {
  std::int64_t seconds = 0;  // Unix time.
  std::int32_t offset = 0;   // Seconds east of UTC.
  bool operator==(const AbsoluteTime&) const = default;
};

struct RelativeTime {
  double seconds = 0;
  bool operator==(const RelativeTime&) const = default;
};

class Value {
 public:
  enum class Type : std::uint8_t {
    undefined,
    error,
    boolean,
    integer,
    real,
    string,
    list,
    ad,
    absolute_time,
    relative_time,
  };

  Value() = default;  // Undefined.
  static Value error() { return Value(Type::error, 0); }
  template <std::integral T>
  static Value of(T value) {
    return Value(std::same_as<T, bool> ? Type::boolean : Type::integer, static_cast<std::int64_t>(value));
  }
  static Value of(double value);
  static Value of(std::string_view value);
  static Value of(const char* value) { return of(std::string_view(value)); }
  static Value of(const std::string& value) { return of(std::string_view(value)); }
  static Value of(const std::vector<Value>& items);
  static Value of(const ClassAd& ad);
  static Value of(AbsoluteTime time);
  static Value of(RelativeTime time);

  Type type() const { return type_; }
  bool is_undefined() const { return type_ == Type::undefined; }
  bool is_error() const { return type_ == Type::error; }
  bool is_number() const { return type_ == Type::integer || type_ == Type::real; }

  // These three take a boolean, an integer or a real. A real is cut towards zero, and stops at the integers' range.
  std::optional<bool> as_bool() const;
  std::optional<std::int64_t> as_int() const;
  std::optional<double> as_real() const;

  std::optional<std::string> as_string() const;
  std::optional<std::string_view> as_string_view() const;  // Valid while this value lives.
  std::optional<std::vector<Value>> as_list() const;
  const ClassAd* as_ad() const;  // Null if it is no ad. Valid while this value lives.
  std::optional<AbsoluteTime> as_absolute_time() const;
  std::optional<RelativeTime> as_relative_time() const;

  // The same type and content.
  bool operator==(const Value& other) const;

 private:
  friend class Evaluator;
  friend class Expr;

  Value(Type type, std::int64_t number) : type_(type), number_(number) {}
  Value(Type type, Expr tree, std::int32_t scope) : type_(type), extra_(scope), tree_(std::move(tree)) {}

  Type type_ = Type::undefined;
  std::int32_t extra_ = 0;   // A time's offset; or, within one evaluation, the scope of a list or an ad.
  std::int64_t number_ = 0;  // A real is kept as its bits.
  Expr tree_;                // A string, list or ad.
};

// As the language writes it: 7, 2.5, "a\n", { 1,2 }.
std::string to_string(const Value& value);

}  // namespace gleaner::classad
