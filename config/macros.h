// config/macros.h: the macro table and expander that the configuration and submit languages share.
// Names ignore case. Values are text and expand on lookup; only a self reference is replaced when it is defined.
// An empty value counts as undefined. $$(...) is left for match time, though macros inside it expand.
// Functions: $ENV $INT $REAL $STRING $EVAL $CHOICE $RANDOM_CHOICE $RANDOM_INTEGER $SUBSTR $F... $BASENAME $DIRNAME.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text.h"

namespace gleaner::config {

// Past these an expansion is refused.
inline constexpr std::size_t kMaxMacroDepth = 100;
inline constexpr std::size_t kMaxMacroReferences = 50'000;
inline constexpr std::size_t kMaxExpandedSize = std::size_t{16} << 20;

// Where something was written. Line 0 is a source without lines, such as the environment.
struct Place {
  std::string file;
  int line = 0;

  // `problem`, placed here unless it has a place already.
  Diagnostic locate(Diagnostic problem) const;
  Diagnostic problem(std::string cause, std::string remedy = {}) const;
};

struct Macro {
  std::string value;  // Unexpanded.
  Place place;
};

// What an expansion depended on. It accumulates over the expansions that it is passed to.
struct Usage {
  std::set<std::string, CaseLess> names;  // Every macro and live variable looked up, defined or not.
  bool random = false;                    // Another expansion may give another result.
};

struct Expansion {
  // Variables such as $(Process) or a queue item. Asked first; they hide the table's macros.
  std::function<std::optional<std::string>(std::string_view name)> live;
  Usage* usage = nullptr;
  // What $Ff() puts before a relative path, itself taken from the current folder.
  std::function<std::string()> folder;
};

class Macros {
 public:
  using Table = std::map<std::string, Macro, CaseLess>;
  // The unexpanded value of a name that was never assigned.
  using Defaults = std::optional<std::string> (*)(std::string_view name, const Macros& macros);

  // With prefixes {"A", "B"}, the name X means A.X, or else B.X, or else X.
  explicit Macros(Defaults defaults = nullptr, std::vector<std::string> prefixes = {});

  // Replaces references to `name` in `value` with its present unexpanded value, then stores it.
  Status define(std::string_view name, std::string_view value, Place place = {});
  // The assignment that `name` refers to, even an empty one, or null.
  const Macro* find(std::string_view name) const;
  // The unexpanded value, assigned or default; "" if there is none.
  std::string raw(std::string_view name) const;
  // `name` less the first of this table's prefixes that it has.
  std::string_view unprefixed(std::string_view name) const;
  // Every assignment, under the spelling that it first had.
  const Table& table() const { return table_; }

  // An error is placed at the macro whose value is at fault, and has no place if `text` itself is.
  Result<std::string> expand(std::string_view text, const Expansion& how = {}) const;
  // What $(name) gives, for any name, even one such as "+Attr" that can't be written in a reference.
  Result<std::string> value(std::string_view name, const Expansion& how = {}) const;

 private:
  Table table_;
  Defaults defaults_;
  std::vector<std::string> prefixes_;
};

// Whether `name` can be written in $(name): letters, digits, '_' and '.'.
bool is_macro_name(std::string_view name);

}  // namespace gleaner::config
