#include "tools/literal_text.h"

#include <string_view>
#include <utility>

namespace gleaner::tools {
namespace {

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace

std::string without_macros(std::string text) { return replace_all(std::move(text), "$", "$(DOLLAR)"); }

std::string without_substitutions(std::string text) { return replace_all(std::move(text), "$$(", "$$(DOLLARDOLLAR)("); }

}  // namespace gleaner::tools
