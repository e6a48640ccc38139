// tests/tools/ads.h: ads from their attributes' text, and the moment at which the tests look at them.
#pragma once

#include "base/clock.h"
#include "classad/parse.h"

namespace gleaner::tools {

inline constexpr UnixTime kNow = 1'700'000'000;  // 11/14 22:13 UTC.

inline classad::ClassAd ad(const std::string& attributes) { return *classad::parse_ad("[" + attributes + "]"); }

}  // namespace gleaner::tools
