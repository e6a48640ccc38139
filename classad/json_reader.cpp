// JSON to ads. The only file that includes the JSON library.
#include <nlohmann/json.hpp>

#include "classad/ascii.h"
#include "classad/syntax.h"

namespace gleaner::classad {
namespace {

using Json = nlohmann::json;

// Tells how far the library has read, which its events don't.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return *at; }
  Cursor& operator++() {
    *reached = ++at;
    return *this;
  }
  bool operator==(const Cursor& other) const { return at == other.at; }

  const char* at;
  const char** reached;
};

// Receives the library's events for one top-level object or array.
class Reader {
 public:
  explicit Reader(std::vector<ClassAd>& ads) : ads_(ads) {}

  const std::string& problem() const { return problem_; }

  bool null() { return add({}); }
  bool boolean(bool value) { return add(Expr::of(value)); }
  bool number_integer(std::int64_t value) { return add(Expr::of(value)); }
  bool number_unsigned(std::uint64_t value) {
    return add(value > INT64_MAX ? Expr::of(static_cast<double>(value)) : Expr::of(value));
  }
  bool number_float(double value, const std::string&) { return add(Expr::of(value)); }
  bool binary(const Json::binary_t&) { return refuse("binary data is not JSON"); }

  bool string(std::string_view text) {
    if (text.find('\0') != std::string_view::npos) return refuse("text can't hold a NUL character");
    if (!text.starts_with("/Expr(") || !text.ends_with(")/")) return add(Expr::of(text));
    Parsed<Expr> expr = parse_expr(text.substr(6, text.size() - 8));
    return expr ? add(std::move(*expr)) : refuse("in the expression that ends here: " + expr.error().message);
  }

  bool key(const std::string& name) {
    open_.back().attributes.push_back({name, {}});
    return true;
  }

  bool start_object(std::size_t) { return open(true); }
  bool end_object() {
    ClassAd ad(std::move(open_.back().attributes));
    open_.pop_back();
    if (!open_.empty()) return add(Expr::of(ad));
    ads_.push_back(std::move(ad));
    return true;
  }

  // The outermost array only lists the ads.
  bool start_array(std::size_t) { return open_.empty() ? !std::exchange(listed_, true) || not_an_ad() : open(false); }
  bool end_array() {
    if (open_.empty()) return true;
    Expr list = Expr::list(std::move(open_.back().items));
    open_.pop_back();
    return add(std::move(list));
  }

  bool parse_error(std::size_t, const std::string&, const Json::exception& error) {
    // Leave out the library's error code and place, and its echo of the input.
    std::string_view text = error.what();
    const std::size_t dash = text.find(" - ");
    text.remove_prefix(dash != std::string_view::npos ? dash + 3 : text.find("] ") + 2);
    return refuse("not valid JSON: " +
                  std::string(text.substr(0, std::min<std::size_t>(text.find("; last read"), 100))));
  }

 private:
  struct Open {
    bool is_object;
    std::vector<Attribute> attributes;
    std::vector<Expr> items;
  };

  bool refuse(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }
  bool not_an_ad() { return refuse("expected a JSON object, one for each ad"); }
  bool too_deep() { return refuse("the value is nested more than " + std::to_string(kMaxDepth) + " levels deep"); }

  bool open(bool is_object) {
    open_.push_back({is_object, {}, {}});
    return std::ssize(open_) <= kMaxDepth + 1 || too_deep();
  }

  bool add(Expr expr) {
    if (open_.empty()) return not_an_ad();
    if (expr.depth() > kMaxDepth) return too_deep();
    (open_.back().is_object ? open_.back().attributes.back().expr : open_.back().items.emplace_back()) =
        std::move(expr);
    return true;
  }

  std::vector<ClassAd>& ads_;
  std::vector<Open> open_;
  bool listed_ = false;
  std::string problem_;
};

}  // namespace

Parsed<std::vector<ClassAd>> parse_json(std::string_view text) {
  std::vector<ClassAd> ads;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    if (is_space(*at) || *at == ',') {
      ++at;
      continue;
    }
    Reader reader(ads);
    if (!Json::sax_parse(Cursor{at, &at}, Cursor{end, &at}, &reader, Json::input_format_t::json, /*strict=*/false)) {
      return error_at(text, static_cast<std::size_t>(at - text.data() - 1), reader.problem());
    }
  }
  return ads;
}

}  // namespace gleaner::classad
