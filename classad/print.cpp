#include "classad/print.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

#include "classad/parse.h"
#include "classad/printer.h"
#include "classad/times.h"

namespace gleaner::classad {
namespace {

using Kind = Expr::Kind;

void print_quoted(std::string& out, std::string_view text, char mark) {
  out += mark;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == mark || c == '\\') {
      out += {'\\', c};
    } else if (byte >= ' ' && byte < 0x7f) {
      out += c;
    } else if (c >= '\a' && c <= '\r') {
      out += {'\\', "abtnvfr"[c - '\a']};
    } else {
      out += '\\';
      for (const int shift : {6, 3, 0}) out += static_cast<char>('0' + (byte >> shift & 7));
    }
  }
  out += mark;
}

// A line break is shown as an escape, though the old syntax has none, so that a value can't pose as further lines.
void print_old_quoted(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\n' || c == '\r') out += '\\';
    out += c == '\n' ? 'n' : c == '\r' ? 'r' : c;
  }
  out += '"';
}

void print_real(std::string& out, double real, Style style) {
  char buffer[40];
  const char* format = style == Style::old || real == 0 ? "%.16G" : "%.15E";
  const std::string_view text(buffer, style == Style::exact ? std::to_chars(buffer, std::end(buffer), real).ptr - buffer
                                                            : std::snprintf(buffer, sizeof buffer, format, real));
  out += text;
  if (text.find_first_of(".eE") == std::string_view::npos) out += ".0";
}

void print_literal(std::string& out, const Value& value, Style style) {
  switch (value.type()) {
    case Value::Type::boolean:
      out += *value.as_bool() ? "true" : "false";
      return;
    case Value::Type::integer:
      out += std::to_string(*value.as_int());
      return;
    case Value::Type::real:
      return print_real(out, *value.as_real(), style);
    case Value::Type::string:
      if (style == Style::old) return print_old_quoted(out, *value.as_string_view());
      return print_quoted(out, *value.as_string_view(), '"');
    default:
      out += value.is_error() ? "error" : "undefined";
  }
}

void print_joined(std::string& out, std::span<const Expr> items, std::string_view separator, Style style) {
  for (const Expr& item : items) {
    if (&item != items.data()) out += separator;
    print(out, item, style);
  }
}

void print_ad(std::string& out, const ClassAd& ad, Style style) {
  out += "[ ";
  const char* separator = "";
  for (const auto& [name, expr] : alphabetical(ad)) {
    out += std::exchange(separator, "; ");
    print(out, name);
    out += " = ";
    print(out, expr, style);
  }
  out += " ]";
}

std::string separator_for(Op op, Style style) {
  if (style == Style::language && (op == Op::is || op == Op::isnt)) return op == Op::is ? " is " : " isnt ";
  return std::string(" ").append(spelling(op)).append(" ");
}

std::string printed(const Expr& expr, Style style) {
  std::string out;
  print(out, expr, style);
  return out;
}

}  // namespace

std::vector<Attribute> alphabetical(const ClassAd& ad) {
  const ClassAd whole = ad.flattened();
  std::vector<Attribute> attributes(whole.begin(), whole.end());
  std::sort(attributes.begin(), attributes.end(),
            [](const Attribute& a, const Attribute& b) { return Name::alphabetical(a.name, b.name) < 0; });
  return attributes;
}

void print(std::string& out, const Name& name) {
  if (!is_valid_name(name.text())) return print_quoted(out, name.text(), '\'');
  out += name.text();
}

void print(std::string& out, const Expr& expr, Style style) {
  const std::span<const Expr> operands = expr.operands();
  const auto enclosed = [&](const char* open, std::span<const Expr> items, const char* close) {
    out += open;
    print_joined(out, items, ",", style);
    out += close;
  };
  switch (expr.kind()) {
    case Kind::literal:
      return print_literal(out, *expr.literal(), style);
    case Kind::attribute:
      return print(out, expr.name());
    case Kind::absolute:
    case Kind::select:
      enclosed("", operands, ".");
      return print(out, expr.name());
    case Kind::subscript:
      print(out, operands[0], style);
      return enclosed("[", operands.subspan(1), "]");
    case Kind::unary:
      out += spelling(expr.op());
      return print(out, operands[0], style);
    case Kind::binary:
      return print_joined(out, operands, separator_for(expr.op(), style), style);
    case Kind::conditional:
      print(out, operands[0], style);
      out += " ? ";
      return print_joined(out, operands.subspan(1), " : ", style);
    case Kind::parentheses:
      return enclosed("(", operands, ")");
    case Kind::call:
      print(out, expr.name());
      return enclosed("(", operands, ")");
    case Kind::list:
      return enclosed("{ ", operands, " }");
    case Kind::ad:
      return print_ad(out, expr.ad(), style);
  }
}

std::string to_string(const Expr& expr) { return printed(expr, Style::exact); }

std::string to_string(const Value& value) {
  const auto span = value.as_relative_time();
  return span ? "relTime(" + quote(format_time(*span)) + ')' : to_string(Expr::of(value));
}

std::string to_string(const ClassAd& ad) {
  std::string out;
  print_ad(out, ad, Style::exact);
  return out;
}

std::string to_old_string(const Expr& expr) { return printed(expr, Style::old); }

std::string to_old_string(const Value& value) { return to_old_string(Expr::of(value)); }

std::string to_long(const ClassAd& ad) {
  std::string out;
  for (const auto& [name, expr] : alphabetical(ad)) {
    print(out, name);
    out += " = ";
    print(out, expr, Style::old);
    out += '\n';
  }
  return out;
}

std::string quote(std::string_view text) {
  std::string out;
  print_quoted(out, text, '"');
  return out;
}

}  // namespace gleaner::classad
