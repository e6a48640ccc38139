#include "tools/listing.h"

#include <cstdio>

#include "base/text.h"
#include "classad/match.h"
#include "classad/print.h"
#include "job/attributes.h"
#include "tools/pool_access.h"

namespace gleaner::tools {
namespace {

using classad::ClassAd;
using classad::Expr;
using classad::Value;
namespace attr = job::attr;

constexpr int kMaxFormatWidth = 9999;

// An attribute's own expression, or any other expression as it is.
std::string unevaluated(const Expr& expr, const ClassAd& ad) {
  if (expr.kind() != Expr::Kind::attribute) return classad::to_old_string(expr);
  const Expr* found = ad.find(expr.name());
  return found ? classad::to_old_string(*found) : "undefined";
}

std::string with_escapes_applied(std::string_view text) {
  constexpr std::string_view kLetters = "abfnrtv\\'\"";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"";
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::size_t which = text[i] == '\\' && i + 1 < text.size() ? kLetters.find(text[i + 1]) : std::string::npos;
    out += which == std::string::npos ? text[i] : kMeanings[which];
    if (which != std::string::npos) ++i;
  }
  return out;
}

// One value to print, with the text around it. Both -format and -autoformat come to a list of these.
struct Field {
  Expr expr;
  std::string before, after;
  std::string modifiers;  // printf's flags, width and precision.
  char conversion = 0;    // 0: only the text.
};

// Reads what follows a % into `field`, and returns its length.
Result<std::size_t> parse_conversion(std::string_view text, Field& field) {
  std::size_t end = std::min(text.find_first_not_of("-+ #0"), text.size());
  for (const bool precision : {false, true}) {
    if (precision && !text.substr(end).starts_with('.')) break;
    const std::size_t digits = end + (precision ? 1 : 0);
    end = std::min(text.find_first_not_of("0123456789", digits), text.size());
    if (end > digits && parse_int(text.substr(digits, end - digits)).value_or(INT64_MAX) > kMaxFormatWidth) {
      return Diagnostic{fmt::format("a width or precision is above {}", kMaxFormatWidth)};
    }
  }
  field.modifiers = text.substr(0, end);
  end = std::min(text.find_first_not_of("hlLz", end), text.size());
  if (end == text.size() || std::string_view("diuoxXcfFeEgGsvVr").find(text[end]) == std::string_view::npos) {
    return Diagnostic{fmt::format("\"%{}\" is no conversion", printable(text.substr(0, end + 1)))};
  }
  field.conversion = text[end];
  return end + 1;
}

Result<Field> parse_format(std::string_view written) {
  const auto refusal = [&](std::string_view cause) {
    return Diagnostic{fmt::format("in -format \"{}\", {}", printable(written), cause),
                      "give each value its own -format, with one of %d, %f, %s, %v and so on; %% is a percent sign"};
  };
  const std::string format = with_escapes_applied(written);
  Field field;
  for (std::string_view rest = format; !rest.empty();) {
    if (rest[0] != '%' || rest.starts_with("%%")) {
      (field.conversion ? field.after : field.before) += rest[0];
      rest.remove_prefix(rest[0] == '%' ? 2 : 1);
      continue;
    }
    if (field.conversion) return refusal("there is more than one conversion");
    const auto length = parse_conversion(rest.substr(1), field);
    if (!length) return refusal(length.error().cause);
    rest.remove_prefix(*length + 1);
  }
  return field;
}

// The format is ours: parse_conversion let only flags and digits into `modifiers`.
template <class T>
std::string c_format(const std::string& modifiers, const std::string& conversion, T value) {
  const std::string format = "%" + modifiers + conversion;
  std::string text(static_cast<std::size_t>(std::max(std::snprintf(nullptr, 0, format.c_str(), value), 0)), '\0');
  (void)std::snprintf(text.data(), text.size() + 1, format.c_str(), value);
  return text;
}

std::optional<std::string> number_text(const Field& field, const Value& value) {
  const auto whole = value.as_int();
  const auto real = value.as_real();
  if (!whole || !real) return std::nullopt;
  const std::string conversion(1, field.conversion);
  if (field.conversion == 'c') return c_format(field.modifiers, conversion, static_cast<int>(*whole & 0xff));
  if (conversion.find_first_of("fFeEgG") == 0) return c_format(field.modifiers, conversion, *real);
  return c_format(field.modifiers, "ll" + conversion, static_cast<long long>(*whole));
}

// Nothing if the value does not suit the conversion.
std::optional<std::string> field_text(const Field& field, const ClassAd& ad) {
  if (field.conversion == 0) return "";
  const Value value = classad::evaluate(field.expr, ad);
  std::string text;
  switch (field.conversion) {
    case 'v':
      text = plain_text(value);
      break;
    case 'V':
      text = classad::to_old_string(value);
      break;
    case 'r':
      text = unevaluated(field.expr, ad);
      break;
    case 's':
      // As in HTCondor, `-format %s Requirements` shows the expression.
      if (field.expr.kind() == Expr::Kind::attribute && !value.as_string_view() && ad.contains(field.expr.name())) {
        text = unevaluated(field.expr, ad);
      } else if (value.is_undefined() || value.is_error()) {
        return std::nullopt;
      } else {
        text = plain_text(value);
      }
      break;
    default:
      return number_text(field, value);
  }
  return field.modifiers.empty() ? text : c_format(field.modifiers, "s", text.c_str());
}

// -format and -autoformat, in any mixture.
class FieldListing : public Listing {
 public:
  explicit FieldListing(Page page) : page_(std::move(page)) {}

  Status add_format(const Given& given) {
    TRY_ASSIGN(Field field, parse_format(given.values.at(0)));
    TRY_ASSIGN(field.expr, parse_user_expr(given.values.at(1), "the value for -format"));
    fields_.push_back(std::move(field));
    columns_.push_back({given.values.at(1)});
    return {};
  }

  Status add_autoformat(const Given& given) {
    if (const std::size_t bad = given.flags.find_first_not_of("jlhVr,tng"); bad != std::string::npos) {
      return Diagnostic{"-af has no flag \"" + printable(given.flags.substr(bad, 1)) + "\"", "use any of jlhVr,tng"};
    }
    const auto flag = [&](char letter) { return given.flags.find(letter) != std::string::npos; };
    const std::string_view space = flag('t') ? "\t" : flag('g') ? "" : " ";
    separator_ = std::string(flag('n') ? "\n" : flag(',') ? "," : "").append(space);
    headings_ = headings_ || flag('h');
    line_start_ = flag('g') ? "\n" : "";
    line_end_ = "\n";
    if (flag('j') && fields_.empty()) id_label_ = flag('l') ? "ID = " : "";
    for (const std::string& text : given.values) {
      Field field{.conversion = flag('r') ? 'r' : flag('V') ? 'V' : 'v'};
      TRY_ASSIGN(field.expr, parse_user_expr(text, "the value for -af"));
      field.before = (fields_.empty() && !id_label_ ? "" : separator_) + (flag('l') ? text + " = " : "");
      fields_.push_back(std::move(field));
      columns_.push_back({text});
    }
    return {};
  }

  void start() {
    if (!headings_) return;
    if (id_label_) columns_.insert(columns_.begin(), {" ID", -8});
    table_.emplace(columns_, page_.write, Table::Style{.separator = separator_});
  }

  std::vector<std::string> attributes() const override {
    std::vector<Expr> exprs;
    if (id_label_) exprs = {Expr::attribute(attr::kClusterId), Expr::attribute(attr::kProcId)};
    for (const Field& field : fields_) exprs.push_back(field.expr);
    return attributes_read_by(exprs);
  }

  void add(const ClassAd& ad) override {
    if (table_) {
      Row row;
      if (id_label_) row.push_back(id_text(id_of(ad)));
      for (const Field& field : fields_) row.push_back(field_text(field, ad).value_or(""));
      table_->add(std::move(row));
      return;
    }
    line_ = line_start_;
    if (id_label_) line_.append(*id_label_).append(id_of(ad).text());
    parts_.resize(fields_.size());
    for (std::size_t index = 0; index < fields_.size(); ++index) line_ += show(fields_[index], ad, parts_[index]);
    page_.write(line_ += line_end_);
  }

  void finish() override {
    if (table_) table_->finish();
  }

 private:
  // A field as the last line had it. Most are constants, and the same on the next.
  struct Part {
    std::optional<Expr> constant;
    std::string text;
  };

  const std::string& show(const Field& field, const ClassAd& ad, Part& part) const {
    const Expr* source = field.expr.kind() == Expr::Kind::attribute ? ad.find(field.expr.name()) : nullptr;
    const bool is_constant = source != nullptr && source->kind() == Expr::Kind::literal;
    if (is_constant && part.constant && part.constant->identity() == source->identity()) return part.text;
    part.constant = is_constant ? std::optional(*source) : std::nullopt;
    part.text.clear();
    if (const auto text = field_text(field, ad)) {
      part.text.append(field.before).append(page_.terminal ? printable(*text) : *text).append(field.after);
    }
    return part.text;
  }

  Page page_;
  std::vector<Field> fields_;
  std::vector<Part> parts_;
  std::vector<Column> columns_;
  std::optional<std::string> id_label_;
  std::string separator_, line_start_, line_end_, line_;
  bool headings_ = false;
  std::optional<Table> table_;
};

enum class Form : std::uint8_t { old_syntax, new_syntax, json, json_lines, xml };

std::vector<std::string> lines_of(std::string_view text) { return split(text, "\n"); }

class WholeAdListing : public Listing {
 public:
  WholeAdListing(Form form, std::vector<std::string> names, Page page, EmptyJson empty_json)
      : form_(form), names_(std::move(names)), page_(std::move(page)), empty_json_(empty_json) {}

  std::vector<std::string> attributes() const override { return names_; }

  void add(const ClassAd& ad) override {
    // The daemons also send what the named attributes refer to.
    ClassAd chosen;
    for (const classad::Attribute& attribute : ad) {
      const auto is_it = [&](const std::string& name) { return iequals(name, attribute.name.text()); };
      if (std::any_of(names_.begin(), names_.end(), is_it)) chosen.set(attribute.name, attribute.expr);
    }
    page_.write(text(names_.empty() ? ad : chosen));
    started_ = true;
  }

  void finish() override {
    if (form_ == Form::xml) {
      page_.write(std::string(started_ ? "" : classad::kXmlHeader).append(classad::kXmlFooter));
    } else if (started_ && (form_ == Form::json || form_ == Form::new_syntax)) {
      page_.write(form_ == Form::json ? "]\n" : "}\n");
    } else if (form_ == Form::json && empty_json_ == EmptyJson::array) {
      page_.write("[\n]\n");
    }
  }

 private:
  std::string text(const ClassAd& ad) const {
    switch (form_) {
      case Form::json:
        return (started_ ? ",\n" : "[\n") + safe(classad::to_json(ad) + "\n");
      case Form::json_lines: {
        std::string line;
        for (const std::string& part : lines_of(classad::to_json(ad))) line += trim(part);
        return safe(line + "\n");
      }
      case Form::xml:
        return std::string(started_ ? "" : classad::kXmlHeader) + safe(classad::to_xml(ad));
      case Form::new_syntax:
        return (started_ ? ",\n" : "{\n") + safe(classad::to_string(ad) + "\n");
      case Form::old_syntax:
        break;
    }
    return safe(classad::to_long(ad)) + "\n";
  }

  std::string safe(std::string lines) const {
    if (!page_.terminal) return lines;
    std::string out;
    for (const std::string& line : lines_of(lines)) out += printable(line) + "\n";
    return out;
  }

  Form form_;
  std::vector<std::string> names_;
  Page page_;
  EmptyJson empty_json_;
  bool started_ = false;
};

Result<std::optional<Form>> requested_form(const Arguments& arguments) {
  constexpr std::pair<std::string_view, Form> kForms[] = {{"long", Form::old_syntax},
                                                          {"new", Form::new_syntax},
                                                          {"json", Form::json},
                                                          {"jsonl", Form::json_lines},
                                                          {"xml", Form::xml}};
  std::optional<Form> form;
  for (const Given& given : arguments.given) {
    const bool qualified = given.name == "long" && !given.flags.empty();
    const std::string& name = qualified ? given.flags : given.name;
    const auto* found = std::find_if(std::begin(kForms), std::end(kForms), [&](auto f) { return f.first == name; });
    if (found != std::end(kForms)) {
      // Scripts write `-json -long`, and mean JSON.
      if (!form || found->second != Form::old_syntax) form = found->second;
    } else if (qualified) {
      return Diagnostic{"-long has no form \"" + printable(name) + "\"", "use long, new, json, jsonl or xml"};
    }
  }
  return form;
}

}  // namespace

Result<Page> standard_page(const Arguments& arguments) {
  const std::size_t width = terminal_width();
  Page page{write_out, std::time(nullptr), width != 0, width};
  for (const Given& given : arguments.given) {
    if (given.name != "wide") continue;
    const auto limit = given.flags.empty() ? 0 : parse_int(given.flags);
    if (!limit || *limit < 0) return Diagnostic{"-wide:" + printable(given.flags) + " is no width", "write -wide:120"};
    page.line_limit = static_cast<std::size_t>(*limit);
  }
  return page;
}

Result<std::unique_ptr<Listing>> requested_listing(const Arguments& arguments, const Page& page, EmptyJson empty_json) {
  TRY_ASSIGN(std::optional<Form> form, requested_form(arguments));
  std::vector<std::string> names = split(join(arguments.values("attributes"), ","));
  if (arguments.has("af") || arguments.has("format")) {
    auto listing = std::make_unique<FieldListing>(page);
    for (const Given& given : arguments.given) {
      if (given.name == "af") TRY(listing->add_autoformat(given));
      if (given.name == "format") TRY(listing->add_format(given));
    }
    if (!form && names.empty()) {
      listing->start();
      return std::unique_ptr<Listing>(std::move(listing));
    }
    // Beside a form for whole ads, these only choose the attributes.
    for (std::string& name : listing->attributes()) names.push_back(std::move(name));
  }
  if (!form && names.empty()) return std::unique_ptr<Listing>();
  return std::unique_ptr<Listing>(
      std::make_unique<WholeAdListing>(form.value_or(Form::old_syntax), std::move(names), page, empty_json));
}

std::vector<std::string> attributes_read_by(const std::vector<Expr>& exprs) {
  std::vector<std::string> names;
  for (const Expr& expr : exprs) {
    const classad::References read = classad::references(expr, ClassAd());
    if (read.dynamic) return {};
    for (const classad::Name& name : read.mine) names.push_back(name.str());
    for (const classad::Name& name : read.target) names.push_back(name.str());
  }
  if (names.empty()) names.push_back(attr::kMyType.str());
  return names;
}

job::JobId id_of(const ClassAd& job) {
  return {static_cast<std::int32_t>(number_of(job, attr::kClusterId)),
          static_cast<std::int32_t>(number_of(job, attr::kProcId))};
}

std::string plain_text(const Value& value) {
  auto text = value.as_string();
  return text ? std::move(*text) : classad::to_old_string(value);
}

std::string text_of(const ClassAd& ad, const classad::Name& name) {
  const Value value = ad.evaluate(name);
  return value.is_undefined() ? "" : plain_text(value);
}

std::int64_t number_of(const ClassAd& ad, const classad::Name& name) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 42;
  return std::clamp(ad.get_int(name).value_or(0), -kLargest, kLargest);
}

}  // namespace gleaner::tools
