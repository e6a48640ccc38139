// config/expander.h: one expansion in progress. Internal to config/macros.h.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/macros.h"

namespace gleaner::config {

class Expander {
 public:
  Expander(const Macros& macros, const Expansion& how) : macros_(macros), how_(how) {}

  Status append_text(std::string_view text, std::string& out);
  Status append_value(std::string_view name, std::string& out);

  Result<std::string> expand(std::string_view text);
  // A function's argument: the value of the macro that it names, or else the text itself.
  Result<std::string> operand(std::string_view argument);
  // The value of the macro that an argument names; "" if there is none.
  Result<std::string> named_value(std::string_view argument);
  void note_random() const;
  std::string folder() const { return how_.folder ? how_.folder() : ""; }

 private:
  Status append_references(std::string_view text, std::string& out);
  Status append_reference(std::string_view body, std::string& out);
  Status spend(std::size_t bytes);

  const Macros& macros_;
  const Expansion& how_;
  std::vector<std::string_view> active_;  // The macros being expanded, outermost first.
  std::size_t depth_ = 0;
  std::size_t references_ = 0;
  std::size_t bytes_handled_ = 0;
};

bool is_macro_function(std::string_view name);
// $NAME(arguments), with the arguments unexpanded.
Result<std::string> call_macro_function(std::string_view name, std::string_view arguments, Expander& expander);

// Where the bracket that opens at `open` closes, or npos.
std::size_t closing_bracket(std::string_view text, std::size_t open);
// The first `wanted` outside brackets, or npos.
std::size_t find_unbracketed(std::string_view text, char wanted);
// The trimmed pieces between commas that are outside brackets, empty ones too.
std::vector<std::string_view> split_arguments(std::string_view text);

}  // namespace gleaner::config
