#include "classad/literals.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "classad/ascii.h"
#include "classad/node.h"
#include "classad/syntax.h"

namespace gleaner::classad {
namespace {

// Most strings in an ad are short, and are either in every ad or in no other. So each place keeps its latest two.
class StringCache {
 public:
  static constexpr std::size_t kLongest = 256;

  Expr share(std::string_view text) {
    auto& [latest, previous] = places_[std::hash<std::string_view>()(text) % places_.size()];
    const std::lock_guard lock(mutex_);
    if (holds_text(latest, text)) return latest;
    if (!holds_text(previous, text)) previous = Expr::of(text);
    std::swap(latest, previous);
    return latest;
  }

 private:
  static bool holds_text(const Expr& expr, std::string_view text) {
    const auto* node = static_cast<const StringNode*>(Node::of(expr));
    return node != nullptr && node->text() == text;
  }

  std::mutex mutex_;
  std::array<std::pair<Expr, Expr>, 2048> places_;
};

}  // namespace

std::optional<Expr> simple_literal(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (text[0] == '"' && text.size() <= StringCache::kLongest) {
    if (text.size() < 2 || text.back() != '"') return std::nullopt;
    const std::string_view inside = text.substr(1, text.size() - 2);
    if (std::ranges::any_of(inside, [](char c) { return c == '"' || c == '\\' || c == '\0'; })) return std::nullopt;
    static auto* const strings = new StringCache;  // Never destroyed: other threads may decode during exit.
    return strings->share(inside);
  }
  if (text == "true" || text == "false") return Expr::of(text == "true");
  std::size_t points = 0;
  for (const char c : text) {
    if (!is_digit(c) && (c != '.' || ++points > 1)) return std::nullopt;
  }
  if (text.back() == '.' || (points == 0 && text[0] == '0' && text.size() > 1)) return std::nullopt;
  return number_literal(text);
}

}  // namespace gleaner::classad
