#include "classad/syntax.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "classad/ascii.h"
#include "classad/times.h"

namespace gleaner::classad {
namespace {

struct Operator {
  std::string_view spelling;
  int precedence;
};

// In the order of Op.
constexpr Operator kOperators[] = {
    {"+", kUnaryPrecedence},
    {"-", kUnaryPrecedence},
    {"!", kUnaryPrecedence},
    {"~", kUnaryPrecedence},
    {"||", 1},
    {"&&", 2},
    {"|", 3},
    {"^", 4},
    {"&", 5},
    {"==", 6},
    {"!=", 6},
    {"=?=", 6},
    {"=!=", 6},
    {"<", 7},
    {"<=", 7},
    {">", 7},
    {">=", 7},
    {"<<", 8},
    {">>", 8},
    {">>>", 8},
    {"+", 9},
    {"-", 9},
    {"*", 10},
    {"/", 10},
    {"%", 10},
    {"?:", kElvisPrecedence},
};
static_assert(std::size(kOperators) == static_cast<std::size_t>(Op::elvis) + 1);

std::optional<Op> find_operator(std::string_view token, Op first, Op last) {
  for (auto i = static_cast<std::size_t>(first); i <= static_cast<std::size_t>(last); ++i) {
    if (kOperators[i].spelling == token) return static_cast<Op>(i);
  }
  return std::nullopt;
}

// Takes what follows a backslash off the front of `rest`.
char take_escape(std::string_view& rest) {
  const char first = rest.front();
  rest.remove_prefix(1);
  if (first < '0' || first > '7') {
    const std::size_t known = std::string_view("abfnrtv").find(first);
    return known == std::string_view::npos ? first : "\a\b\f\n\r\t\v"[known];
  }
  int byte = first - '0';
  for (int more = first <= '3' ? 2 : 1; more > 0 && !rest.empty() && rest[0] >= '0' && rest[0] <= '7'; --more) {
    byte = byte * 8 + (rest[0] - '0');
    rest.remove_prefix(1);
  }
  return static_cast<char>(byte);
}

}  // namespace

std::string_view spelling(Op op) { return kOperators[static_cast<std::size_t>(op)].spelling; }

int precedence(Op op) { return kOperators[static_cast<std::size_t>(op)].precedence; }

std::optional<Op> unary_operator(std::string_view token) { return find_operator(token, Op::plus, Op::bit_not); }

std::optional<Op> binary_operator(std::string_view token) {
  if (equal_folded(token, "is")) return Op::is;
  if (equal_folded(token, "isnt")) return Op::isnt;
  return find_operator(token, Op::logical_or, Op::elvis);
}

std::optional<Expr> word_literal(std::string_view word) {
  if (equal_folded(word, "true")) return Expr::of(true);
  if (equal_folded(word, "false")) return Expr::of(false);
  if (equal_folded(word, "undefined")) return Expr();
  if (equal_folded(word, "error")) return Expr::of(Value::error());
  return std::nullopt;
}

bool is_reserved(std::string_view word) {
  return word_literal(word) || equal_folded(word, "is") || equal_folded(word, "isnt");
}

bool is_valid_name(std::string_view text) {
  return !text.empty() && starts_word(text[0]) &&
         std::all_of(text.begin(), text.end(), [](char c) { return continues_word(c); }) && !is_reserved(text);
}

std::optional<Expr> number_literal(std::string_view token) {
  const char* end = token.data() + token.size();
  std::int64_t integer = 0;
  if (const auto read = std::from_chars(token.data(), end, integer); read.ptr == end) {
    return read.ec == std::errc() ? std::optional(Expr::of(integer)) : std::nullopt;
  }
  double real = 0;
  if (std::from_chars(token.data(), end, real).ec != std::errc()) {
    real = std::strtod(std::string(token).c_str(), nullptr);  // Rounds to zero or to infinity.
  }
  return Expr::of(real);
}

bool escapes_quote(std::string_view text, std::size_t at) {
  if (at + 1 >= text.size() || text[at + 1] != '"') return false;
  const std::string_view rest = text.substr(at + 2);
  return !std::all_of(rest.begin(), rest.end(), is_space);
}

std::optional<std::string> unescape(std::string_view inside, const ParseRules& rules) {
  std::string bytes;
  bytes.reserve(inside.size());
  while (!inside.empty()) {
    char c = inside.front();
    inside.remove_prefix(1);
    if (c == '\\' && !inside.empty() && (rules.syntax == Syntax::current || inside.front() == '"')) {
      c = take_escape(inside);
    }
    if (c == '\0' && !rules.stored) return std::nullopt;
    bytes += c;
  }
  return bytes;
}

bool is_bad_time_literal(const Expr& call) {
  const bool absolute = equal_folded(call.name().text(), "absTime");
  if ((!absolute && !equal_folded(call.name().text(), "relTime")) || call.operands().size() != 1) return false;
  const Value argument = call.operands()[0].literal().value_or(Value());
  const auto text = argument.as_string_view();
  return text && (absolute ? !parse_absolute_time(*text) : !parse_relative_time(*text));
}

SyntaxError error_at(std::string_view text, std::size_t offset, std::string message) {
  const std::string_view before = text.substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;
  return {std::move(message), static_cast<int>(std::count(before.begin(), before.end(), '\n') + 1),
          static_cast<int>(before.size() - line_start + 1)};
}

}  // namespace gleaner::classad
