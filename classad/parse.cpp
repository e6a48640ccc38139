#include "classad/parse.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>

#include "classad/ascii.h"
#include "classad/literals.h"
#include "classad/syntax.h"

namespace gleaner::classad {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

std::string_view without_bom(std::string_view text) { return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text; }

// `error` is placed within the part of `text` that starts at `offset`: place it within the whole.
SyntaxError within(std::string_view text, std::size_t offset, SyntaxError error) {
  const SyntaxError start = error_at(text, offset, {});
  if (error.line == 1) error.column += start.column - 1;
  error.line += start.line - 1;
  return error;
}

std::size_t after(std::string_view text, std::size_t from, std::string_view mark) {
  const std::size_t found = text.find(mark, from);
  return found == kNowhere ? text.size() : found + mark.size();
}

std::size_t after_quoted(std::string_view text, std::size_t open) {
  std::size_t at = open + 1;
  while (at < text.size() && text[at] != text[open]) at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

// `at` itself, if no comment starts there.
std::size_t after_comment(std::string_view text, std::size_t at) {
  if (text.substr(at).starts_with("//")) return after(text, at, "\n");
  const std::size_t end = text.substr(at).starts_with("/*") ? text.find("*/", at + 2) : kNowhere;
  return end == kNowhere ? at : end + 2;
}

std::size_t after_blanks(std::string_view text, std::size_t at) {
  while (at < text.size()) {
    const std::size_t next = is_space(text[at]) ? at + 1
                             : text[at] == '#'  ? after(text, at, "\n")
                                                : after_comment(text, at);
    if (next == at) break;
    at = next;
  }
  return at;
}

// Past the bracket that closes the one at `at`, or the end of the text.
std::size_t after_brackets(std::string_view text, std::size_t at) {
  std::size_t open = 0;
  do {
    const char c = text[at];
    if (c == '[') ++open;
    if (c == ']') --open;
    if (c == '"' || c == '\'') {
      at = after_quoted(text, at);
    } else if (c == '/' && text.substr(at).starts_with("/*")) {
      at = after(text, at + 2, "*/");
    } else {
      at = std::max(at + 1, c == '/' ? after_comment(text, at) : 0);
    }
  } while (open > 0 && at < text.size());
  return at;
}

// [...] [...], or { [...], [...] }.
Parsed<std::vector<ClassAd>> parse_bracketed(std::string_view text) {
  std::vector<ClassAd> ads;
  std::size_t at = after_blanks(text, 0);
  const bool listed = text[at] == '{';
  if (listed) at = after_blanks(text, at + 1);
  while (at < text.size() && text[at] == '[') {
    const std::size_t end = after_brackets(text, at);
    Parsed<ClassAd> ad = parse_ad(text.substr(at, end - at));
    if (!ad) return within(text, at, ad.error());
    ads.push_back(std::move(*ad));
    at = after_blanks(text, end);
    if (at < text.size() && text[at] == ',') at = after_blanks(text, at + 1);
  }
  if (listed) {
    if (at == text.size() || text[at] != '}') return error_at(text, at, R"(expected "[" to start an ad, or "}")");
    at = after_blanks(text, at + 1);
  }
  if (at < text.size()) return error_at(text, at, R"(expected "[" to start an ad)");
  return ads;
}

Parsed<std::vector<ClassAd>> parse_long(std::string_view text) {
  std::vector<ClassAd> ads;
  std::vector<Attribute> attributes;
  const auto finish_ad = [&] {
    if (attributes.empty()) return;
    ads.emplace_back(std::exchange(attributes, {}));
    attributes.reserve(ads.back().size());
  };
  std::unordered_map<std::string_view, Expr> shared;
  const std::function<Parsed<Expr>(std::string_view)> parse_value = [&shared](std::string_view value) -> Parsed<Expr> {
    if (std::optional<Expr> literal = simple_literal(value)) return std::move(*literal);
    if (const auto known = shared.find(value); known != shared.end()) return known->second;
    Parsed<Expr> expr = parse_expr(value, Syntax::old);
    if (expr) shared.emplace(value, *expr);
    return expr;
  };
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    end = after(text, at, "\n");
    const std::string_view line = trimmed(text.substr(at, end - at));
    // History files put a *** banner between ads, and the query tools a -- heading above them.
    if (line.empty() || line.starts_with("***") || line.starts_with("--")) {
      finish_ad();
    } else if (!line.starts_with('#')) {
      Parsed<Attribute> attribute = parse_assignment(line, parse_value);
      if (!attribute) return within(text, static_cast<std::size_t>(line.data() - text.data()), attribute.error());
      attributes.push_back(std::move(*attribute));
    }
  }
  finish_ad();
  return ads;
}

}  // namespace

std::string to_string(const SyntaxError& error) {
  return "line " + std::to_string(error.line) + ", column " + std::to_string(error.column) + ": " + error.message;
}

Parsed<Expr> parse_with(std::string_view text, const ParseRules& rules) {
  if (text.size() > rules.max_bytes) {
    return SyntaxError{"the expression is longer than " + std::to_string(rules.max_bytes >> 20) + " MiB"};
  }
  if (std::optional<Expr> expr = parse_quickly(text, rules)) return std::move(*expr);
  return parse_by_grammar(text, rules);
}

Parsed<Attribute> parse_assignment(std::string_view line, const std::function<Parsed<Expr>(std::string_view)>& parse) {
  std::size_t at = 0;
  Name name;
  if (line.starts_with('\'')) {
    at = after_quoted(line, 0);
    name = *unescape(line.substr(1, std::max<std::size_t>(at, 2) - 2), {.stored = true});
  } else if (!line.empty() && starts_word(line[0])) {
    while (at < line.size() && continues_word(line[at])) ++at;
    name = line.substr(0, at);
  } else {
    return SyntaxError{"expected a line of the form Name = value"};
  }
  while (at < line.size() && is_space(line[at])) ++at;
  if (at == line.size() || line[at] != '=') return error_at(line, at, R"(expected "=" after the attribute's name)");
  for (++at; at < line.size() && is_space(line[at]);) ++at;
  Parsed<Expr> expr = parse(line.substr(at));
  if (!expr) return within(line, at, expr.error());
  return Attribute{std::move(name), std::move(*expr)};
}

Parsed<Expr> parse_expr(std::string_view text, Syntax syntax) { return parse_with(text, {.syntax = syntax}); }

Parsed<ClassAd> parse_ad(std::string_view text) {
  const Parsed<Expr> expr = parse_expr(without_bom(text));
  if (!expr) return expr.error();
  if (expr->kind() != Expr::Kind::ad) return SyntaxError{"expected an ad, such as [ a = 1; b = 2 ]"};
  return expr->ad();
}

Parsed<std::vector<ClassAd>> parse_ads(std::string_view text) {
  text = without_bom(text);
  const std::size_t first = after_blanks(text, 0);
  if (first == text.size() || (text[first] != '[' && text[first] != '{')) return parse_long(text);
  const std::size_t second = after_blanks(text, first + 1);
  const char next = second < text.size() ? text[second] : '\0';
  // [] and {} could be either: each reads as a list of no ads, as a query that found nothing prints it.
  if (next == (text[first] == '[' ? ']' : '}') && after_blanks(text, second + 1) == text.size()) {
    return std::vector<ClassAd>();
  }
  const bool json = text[first] == '[' ? next == '{' : next != '[';
  return json ? parse_json(text) : parse_bracketed(text);
}

Expr must_parse(std::string_view text) {
  Parsed<Expr> expr = parse_expr(text);
  if (expr) return std::move(*expr);
  std::fprintf(stderr, "bad built-in expression %s: %s\n", std::string(text).c_str(), to_string(expr.error()).c_str());
  std::abort();
}

}  // namespace gleaner::classad
