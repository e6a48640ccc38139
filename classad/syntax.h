// classad/syntax.h (internal): the rules that the grammar, the quick parser, the builders and the printer share.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "classad/bounds.h"
#include "classad/parse.h"

namespace gleaner::classad {

// Higher binds tighter. The binary operators lie between the first two.
inline constexpr int kConditionalPrecedence = 0;
inline constexpr int kUnaryPrecedence = 11;
inline constexpr int kElvisPrecedence = 12;
inline constexpr int kPostfixPrecedence = 13;
int precedence(Op op);

std::optional<Op> unary_operator(std::string_view token);
std::optional<Op> binary_operator(std::string_view token);

struct ParseRules {
  Syntax syntax = Syntax::current;
  bool stored = false;  // The text was printed from a tree, so accept whatever a tree can hold.
  int max_depth = kMaxDepth;
  std::size_t max_tokens = kMaxExpressionTokens;
  std::size_t max_bytes = kMaxExpressionBytes;
};

// true, false, undefined or error.
std::optional<Expr> word_literal(std::string_view word);
bool is_reserved(std::string_view word);

// A well-formed number, perhaps with a minus sign. Nothing if an integer is out of range.
std::optional<Expr> number_literal(std::string_view token);

// In the old syntax, whether the backslash at `at` escapes a quote. One before the text's last quote does not,
// so that "C:\data\" is a string.
bool escapes_quote(std::string_view text, std::size_t at);

// The bytes that the inside of a quoted string or name stands for. Nothing if one is a NUL, which users can't write.
std::optional<std::string> unescape(std::string_view inside, const ParseRules& rules);

// Whether it is absTime("...") or relTime("...") with text that is no time. Those two count as literals.
bool is_bad_time_literal(const Expr& call);

// The error at a byte offset.
SyntaxError error_at(std::string_view text, std::size_t offset, std::string message);

// The quick parser, then the grammar for what that leaves.
Parsed<Expr> parse_with(std::string_view text, const ParseRules& rules);

// Everyday expressions, in microseconds even in a new process. It gives the grammar's tree, or nothing.
std::optional<Expr> parse_quickly(std::string_view text, const ParseRules& rules);

// The whole language, as ClassAd.g4 defines it, and every error message.
Parsed<Expr> parse_by_grammar(std::string_view text, const ParseRules& rules);

// One `Name = expr` line. `parse` is given the text after the sign.
Parsed<Attribute> parse_assignment(std::string_view line, const std::function<Parsed<Expr>(std::string_view)>& parse);

// An object, an array of objects, or several of those.
Parsed<std::vector<ClassAd>> parse_json(std::string_view text);

}  // namespace gleaner::classad
