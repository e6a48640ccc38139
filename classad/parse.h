// classad/parse.h: text to expressions and ads. Bad text, or text past classad/bounds.h, is a SyntaxError.
// Every function here is safe on any thread.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "classad/classad.h"

namespace gleaner::classad {

struct SyntaxError {
  std::string message;  // The cause, without the place: `expected a value after "&&"`.
  int line = 1;
  int column = 1;  // In bytes, from 1.
  bool operator==(const SyntaxError&) const = default;
};

// "line 1, column 7: MESSAGE"
std::string to_string(const SyntaxError& error);

template <class T>
class [[nodiscard]] Parsed {
 public:
  Parsed(T value) : value_(std::move(value)) {}
  Parsed(SyntaxError error) : error_(std::move(error)) {}

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() & { return value_.value(); }
  const T& operator*() const& { return value_.value(); }
  T operator*() && { return std::move(value_.value()); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }
  const SyntaxError& error() const { return error_; }

 private:
  std::optional<T> value_;
  SyntaxError error_;
};

enum class Syntax {
  current,  // Strings have C's escapes.
  old,      // A backslash escapes only a quote, as in submit files, configuration and `-long` text.
};

Parsed<Expr> parse_expr(std::string_view text, Syntax syntax = Syntax::current);

// [ a = 1; b = 2 ]
Parsed<ClassAd> parse_ad(std::string_view text);

// A file of ads, in whichever form it has: `Name = value` lines in the old syntax with blank lines between ads,
// ads in brackets, or JSON. A byte-order mark and CRLF line ends are fine.
Parsed<std::vector<ClassAd>> parse_ads(std::string_view text);

// For the program's own constants: aborts if the text is wrong.
Expr must_parse(std::string_view text);

// Whether it can name an attribute without quotes: letters, digits and _, no leading digit, and no reserved word.
bool is_valid_name(std::string_view text);

}  // namespace gleaner::classad
