// Ads as JSON and as XML. A string that the format can't carry goes as an expression, which is plain ASCII.
#include <algorithm>

#include "classad/print.h"
#include "classad/printer.h"

namespace gleaner::classad {
namespace {

using Kind = Expr::Kind;
using Type = Value::Type;

// The length of the UTF-8 character that `text` starts with, or 0 if it is malformed.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | (c & 0x3f);
  }
  constexpr char32_t kLowest[] = {0x80, 0x800, 0x10000};
  const bool reserved = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code >= kLowest[length - 2] && !reserved ? length : 0;
}

bool is_text(std::string_view bytes) {
  for (std::size_t length = 0; !bytes.empty(); bytes.remove_prefix(length)) {
    length = character_length(bytes);
    const bool control = bytes[0] >= 0 && bytes[0] < ' ' && bytes[0] != '\t' && bytes[0] != '\n' && bytes[0] != '\r';
    if (length == 0 || control) return false;
  }
  return true;
}

std::string as_text(const Name& name) {
  if (is_text(name.text())) return name.str();
  std::string escaped;
  print(escaped, name);
  return escaped;
}

void escape_json(std::string& out, std::string_view text) {
  for (const char c : text) {
    const std::size_t special = std::string_view("\"\\\t\n\r").find(c);
    if (special != std::string_view::npos) out += '\\';
    out += special != std::string_view::npos ? "\"\\tnr"[special] : c;
  }
}

void print_json(std::string& out, const Expr& expr, std::size_t indent);

void next_json_line(std::string& out, bool first, std::size_t indent) {
  out.append(first ? "\n" : ",\n").append(indent, ' ');
}

void print_json(std::string& out, const ClassAd& ad, std::size_t indent) {
  out += '{';
  bool first = true;
  for (const auto& [name, expr] : alphabetical(ad)) {
    next_json_line(out, std::exchange(first, false), indent + 2);
    out += '"';
    escape_json(out, as_text(name));
    out += "\": ";
    print_json(out, expr, indent + 2);
  }
  if (!first) next_json_line(out, true, indent);
  out += '}';
}

void print_json(std::string& out, const Expr& expr, std::size_t indent) {
  if (expr.kind() == Kind::ad) return print_json(out, expr.ad(), indent);
  if (expr.kind() == Kind::list) {
    out += '[';
    for (const Expr& item : expr.operands()) {
      next_json_line(out, &item == expr.operands().data(), indent + 2);
      print_json(out, item, indent + 2);
    }
    if (!expr.operands().empty()) next_json_line(out, true, indent);
    out += ']';
    return;
  }
  const Value value = expr.literal().value_or(Value::error());
  const auto text = value.as_string_view();
  if (value.is_undefined()) {
    out += "null";
  } else if (value.is_number() || value.type() == Type::boolean) {
    print(out, expr, Style::exact);
  } else {
    const bool plain = text && is_text(*text) && !text->starts_with("/Expr(");
    out += plain ? "\"" : "\"\\/Expr(";
    escape_json(out, plain ? std::string(*text) : to_string(expr));
    out += plain ? "\"" : ")\\/\"";
  }
}

void escape_xml(std::string& out, std::string_view text, bool in_quotes = false) {
  for (const char c : text) {
    if (c == '&' || c == '<' || c == '>') {
      out += c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;";
    } else if (c == '\r' || (in_quotes && (c == '"' || c == '\t' || c == '\n'))) {
      out += "&#" + std::to_string(c) + ';';
    } else {
      out += c;
    }
  }
}

void print_element(std::string& out, char tag, std::string_view content) {
  out += {'<', tag, '>'};
  escape_xml(out, content);
  out += {'<', '/', tag, '>'};
}

void print_xml(std::string& out, const Expr& expr, std::size_t indent);

void print_xml(std::string& out, const ClassAd& ad, std::size_t indent) {
  out += "<c>\n";
  for (const auto& [name, expr] : alphabetical(ad)) {
    out.append(indent + 4, ' ').append("<a n=\"");
    escape_xml(out, as_text(name), true);
    out += "\">";
    print_xml(out, expr, indent + 4);
    out += "</a>\n";
  }
  out.append(indent, ' ').append("</c>");
}

void print_xml(std::string& out, const Expr& expr, std::size_t indent) {
  if (expr.kind() == Kind::ad) return print_xml(out, expr.ad(), indent);
  if (expr.kind() == Kind::list) {
    out += "<l>";
    for (const Expr& item : expr.operands()) print_xml(out, item, indent);
    out += "</l>";
    return;
  }
  const std::optional<Value> value = expr.literal();
  if (!value || !is_text(value->as_string_view().value_or(""))) return print_element(out, 'e', to_string(expr));
  if (const auto text = value->as_string_view()) return print_element(out, 's', *text);
  if (value->is_number()) return print_element(out, value->type() == Type::real ? 'r' : 'i', to_string(expr));
  if (const auto truth = value->as_bool()) {
    out += *truth ? "<b v=\"t\"/>" : "<b v=\"f\"/>";
  } else {
    out += value->is_error() ? "<er/>" : "<un/>";
  }
}

}  // namespace

std::string to_json(const ClassAd& ad) {
  std::string out;
  print_json(out, ad, 0);
  return out;
}

std::string to_xml(const ClassAd& ad) {
  std::string out;
  print_xml(out, ad, 0);
  return out + '\n';
}

}  // namespace gleaner::classad
