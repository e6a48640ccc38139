// classad/literals.h (internal): the quick way through the values that fill most of an ad.
#pragma once

#include <optional>
#include <string_view>

#include "classad/expr.h"

namespace gleaner::classad {

// true, false, 17, 2.5 or a short string without escapes, which read the same in either syntax. Equal strings are
// mostly shared.
std::optional<Expr> simple_literal(std::string_view text);

}  // namespace gleaner::classad
