// classad/functions.h (internal): the built-in functions, and what they share.
// Each charges the evaluator for the work and memory that it takes beyond evaluating its arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "classad/evaluator.h"

namespace gleaner::classad {

struct Call {
  Evaluator& evaluator;
  Scope scope;
  std::span<const Expr> arguments;

  std::size_t size() const { return arguments.size(); }
  // Evaluates an argument, and charges for reading it once if it is a string.
  Value operator[](std::size_t index) const;
  std::vector<Value> all() const;
  // Likewise for a list's item.
  Value item(const Value& list, std::size_t index) const;

  // As string() converts it. Undefined and error stay as they are.
  Value text_of(const Value& value) const;
  Value string(std::string_view text) const { return evaluator.make_string(text); }
  Value list(std::vector<Value> items) const { return evaluator.make_list(std::move(items), scope); }
};

// What a call depends on beside its arguments' values.
enum class Reads : std::uint8_t {
  arguments,
  clock,  // Or chance.
  clock_if_no_arguments,
  host,        // Its accounts.
  definition,  // How its first argument is written.
  listed_ads,  // Its first argument is evaluated in each of them.
  any_attribute,
};

struct Function {
  static constexpr std::size_t kMany = SIZE_MAX;

  std::string_view name;
  std::size_t fewest;  // Any other number of arguments is an error.
  std::size_t most;
  Value (*run)(const Call&);
  Reads reads = Reads::arguments;
};

const Function* find_function(std::string_view name);

std::span<const Function> value_functions();
std::span<const Function> list_functions();
std::span<const Function> string_functions();
std::span<const Function> regexp_functions();
std::span<const Function> time_functions();
std::span<const Function> host_functions();

// Undefined stays so, and any other wrong argument is an error.
inline Value wrong(const Value& argument) { return argument.is_undefined() ? Value() : Value::error(); }

inline bool is_reference(const Expr& expr) {
  return expr.kind() == Expr::Kind::attribute || expr.kind() == Expr::Kind::absolute ||
         expr.kind() == Expr::Kind::select;
}

// Error if any is an error, else undefined if any is undefined, else nothing.
std::optional<Value> exceptional(std::span<const Value> values);
bool all_strings(std::span<const Value> values);
// Of a value that is known to be a string.
inline std::string_view text(const Value& value) { return *value.as_string_view(); }

enum class Summary { sum, average, minimum, maximum };

// A number or a time's seconds, or the number that a string starts with.
std::optional<double> to_real(const Value& value);

// The items of "a, b c": cut at any of the delimiters, trimmed, and never empty.
inline constexpr std::string_view kListDelimiters = ", ";
std::vector<std::string_view> string_list(const Call& call, std::string_view text, std::string_view delimiters);

// Whether a pattern matches, ignoring case. Nothing if it is no pattern.
std::optional<bool> matches_ignoring_case(Evaluator& evaluator, std::string_view pattern, std::string_view subject);

}  // namespace gleaner::classad
