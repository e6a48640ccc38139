#include "classad/codec.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "classad/literals.h"
#include "classad/node.h"
#include "classad/printer.h"
#include "classad/syntax.h"

namespace gleaner::classad {
namespace {

// Printing adds blanks and escapes, and daemons wrap users' expressions in their own. What was accepted once must
// still be readable after that.
constexpr ParseRules kStoredRules{.stored = true,
                                  .max_depth = kMaxDepth + 100,
                                  .max_tokens = 2 * kMaxExpressionTokens,
                                  .max_bytes = 8 * kMaxExpressionBytes};

// Text to its tree. When the young half fills it replaces the old one, so what goes unused for that long is dropped.
class ExpressionCache {
 public:
  std::optional<Expr> find(std::string_view text) {
    const std::lock_guard lock(mutex_);
    if (const auto found = young_.find(text); found != young_.end()) return found->second;
    const auto found = old_.find(text);
    if (found == old_.end()) return std::nullopt;
    Expr expr = found->second;
    add_locked(text, expr);
    return expr;
  }

  void add(std::string_view text, const Expr& expr) {
    const std::lock_guard lock(mutex_);
    add_locked(text, expr);
  }

 private:
  static constexpr std::size_t kBytesPerHalf = std::size_t{1} << 20;
  static constexpr std::size_t kBytesPerEntry = 96;

  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };
  using Half = std::unordered_map<std::string, Expr, Hash, std::equal_to<>>;

  void add_locked(std::string_view text, const Expr& expr) {
    if (young_bytes_ > kBytesPerHalf) {
      old_ = std::exchange(young_, {});
      young_bytes_ = 0;
    }
    young_.emplace(text, expr);
    young_bytes_ += kBytesPerEntry + text.size() + weight(expr);
  }

  std::mutex mutex_;
  Half young_;
  Half old_;
  std::size_t young_bytes_ = 0;
};

Parsed<Expr> parse_shared(std::string_view text) {
  if (std::optional<Expr> literal = simple_literal(text)) return std::move(*literal);
  static auto* const cache = new ExpressionCache;  // Never destroyed either.
  if (std::optional<Expr> known = cache->find(text)) return std::move(*known);
  Parsed<Expr> expr = parse_with(text, kStoredRules);
  if (expr && Node::of(*expr) != nullptr && text.size() <= kMaxExpressionBytes) cache->add(text, *expr);
  return expr;
}

}  // namespace

std::string encode(const ClassAd& ad) {
  std::string out;
  for (const Attribute& attribute : ad) encode(attribute, out);
  return out;
}

void encode(const Attribute& attribute, std::string& out) {
  print(out, attribute.name);
  out += " = ";
  print(out, attribute.expr, Style::exact);
  out += '\n';
}

Parsed<ClassAd> decode(std::string_view text) {
  std::vector<Attribute> attributes;
  constexpr std::size_t kUsualLine = 16, kShortText = 256;
  // The ad gives back any spare room, and for a small one that would cost as much as the rest.
  attributes.reserve(text.size() <= kShortText ? std::ranges::count(text, '\n') : text.size() / kUsualLine);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.empty()) continue;
    Parsed<Attribute> attribute = parse_assignment(line, parse_shared);
    if (!attribute) return SyntaxError{attribute.error().message, number, attribute.error().column};
    attributes.push_back(std::move(*attribute));
  }
  return ClassAd(std::move(attributes));
}

}  // namespace gleaner::classad
