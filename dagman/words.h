// dagman/words.h: one line of a DAG's file, taken word by word. Errors have no place yet.
#pragma once

#include <string>
#include <string_view>

#include "dagman/dag.h"

namespace gleaner::dagman {

class Words {
 public:
  // `usage` is the line's proper form, for errors.
  explicit Words(std::string_view text, std::string_view usage = {});

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  std::string_view next();                // "" at the end.
  bool accept(std::string_view keyword);  // Takes it if it is next, in any letter case.

  // `what` names it in an error.
  Result<std::string_view> word(std::string_view what);
  Result<std::string> path(std::string_view what);  // In double quotes, it may have spaces.
  Result<int> number(std::string_view what, int least = INT32_MIN, int most = INT32_MAX);
  Status end();

  // The rest of a line that has these after its keyword and node.
  Result<Variables> variables();

  Diagnostic problem(std::string cause) const;

 private:
  Result<std::string> quoted_value(std::string_view name);

  std::string_view rest_, usage_;
};

// Someone's word in quotes, and not too long for a message.
std::string in_quotes(std::string_view word);

}  // namespace gleaner::dagman
