// tests/classad/ads.h: ads from their text, for tests.
#pragma once

#include "classad/parse.h"

namespace gleaner::classad {

inline ClassAd ad(std::string_view text) { return must_parse(text).ad(); }

}  // namespace gleaner::classad
