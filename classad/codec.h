// classad/codec.h: an ad as it is sent and stored: its own attributes, as `Name = expr` lines in the current syntax.
// Nothing is lost. Decoded ads share their equal expressions, through a cache of bounded size.
#pragma once

#include <string>
#include <string_view>

#include "classad/classad.h"
#include "classad/parse.h"

namespace gleaner::classad {

std::string encode(const ClassAd& ad);
void encode(const Attribute& attribute, std::string& out);  // Appends its line.
Parsed<ClassAd> decode(std::string_view text);

}  // namespace gleaner::classad
