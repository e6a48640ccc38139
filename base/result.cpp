#include "base/result.h"

#include <fmt/core.h>

#include <system_error>

namespace gleaner {
namespace {

std::string place_of(const Diagnostic& diagnostic) {
  if (diagnostic.file.empty()) return {};
  if (diagnostic.line == 0) return diagnostic.file + ": ";
  return fmt::format("{}:{}: ", diagnostic.file, diagnostic.line);
}

}  // namespace

std::string render(const Diagnostic& diagnostic, std::string_view severity) {
  std::string text = fmt::format("{}{}: {}", place_of(diagnostic), severity, diagnostic.cause);
  if (!diagnostic.remedy.empty()) text += "\n  fix: " + diagnostic.remedy;
  return text;
}

std::string one_line(const Diagnostic& diagnostic) {
  std::string text = place_of(diagnostic) + diagnostic.cause;
  if (!diagnostic.remedy.empty()) text += "; " + diagnostic.remedy;
  return text;
}

Diagnostic system_error(std::string_view action, int code) {
  return {.cause = fmt::format("cannot {}: {}", action, std::generic_category().message(code)), .code = code};
}

}  // namespace gleaner
