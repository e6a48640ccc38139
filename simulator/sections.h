// simulator/sections.h: the syntax of a study: `name = value` lines, under headings such as [jobs alice].
#pragma once

#include <string>
#include <vector>

#include "config/macros.h"
#include "simulator/chance.h"

namespace gleaner::simulator {

class Section {
 public:
  struct Entry {
    std::string name, value;
    config::Place place;
  };

  std::string kind, name;  // Both are empty above the first heading.
  config::Place place;
  std::vector<Entry> entries;

  // Each of these takes its entry out, and leaves `value` alone if there is none.
  std::optional<Entry> take(std::string_view key);
  Status take(std::string_view key, std::int64_t& value, std::int64_t least, std::int64_t most);
  Status take(std::string_view key, double& value, double most);
  Status take(std::string_view key, Duration& value);
  Status take(std::string_view key, Spread& value);
  Status take_percentage(std::string_view key, double& fraction);
  // Refuses any entry that is left.
  Status finish() const;

 private:
  std::vector<std::string_view> asked_;
};

// `definitions` are NAME=VALUE, for $(NAME) and $(NAME:DEFAULT) in the text. The first section has no heading.
Result<std::vector<Section>> read_sections(std::string text, const std::string& file,
                                           const std::vector<std::string>& definitions);

}  // namespace gleaner::simulator
