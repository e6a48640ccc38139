#include "startd/stored_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"

namespace gleaner::startd {

std::string StoredText::heading() const { return fmt::format("{} {}\n", title, version); }

Result<std::vector<StoredText::Line>> StoredText::read(std::string_view text) const {
  const std::vector<std::string> all = split(text, "\r\n");
  const auto found =
      all.empty() || !all[0].starts_with(title) ? std::nullopt : parse_int(trim(all[0].substr(title.size())));
  if (!found) return Diagnostic{"this file is damaged", "delete it"};
  if (*found > version) {
    return Diagnostic{"a newer Gleaner wrote this file", "run that one, or delete the file", "", 0, ENOTSUP};
  }
  std::vector<Line> lines;
  for (const std::string& line : std::span(all).subspan(1)) {
    const std::size_t space = std::min(line.find(' '), line.size());
    lines.push_back({line.substr(0, space), std::string(trim(std::string_view(line).substr(space)))});
  }
  return lines;
}

}  // namespace gleaner::startd
