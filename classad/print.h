// classad/print.h: values, expressions and ads as text. to_string() for each comes with classad/classad.h.
// An ad is printed in alphabetical order, with the attributes of its chain.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "classad/classad.h"

namespace gleaner::classad {

// As `-long` prints it. Strings are in the old syntax, which can't hold every string: store ads with classad/codec.h.
std::string to_old_string(const Expr& expr);
std::string to_old_string(const Value& value);

// One `Name = value` line for each attribute, each ending in a newline.
std::string to_long(const ClassAd& ad);

// One object, over several lines, with no final newline. An expression is the string "\/Expr(TEXT)\/".
std::string to_json(const ClassAd& ad);

// One <c> element, ending in a newline. A document is kXmlHeader, the ads, and kXmlFooter.
std::string to_xml(const ClassAd& ad);
inline constexpr std::string_view kXmlHeader =
    "<?xml version=\"1.0\"?>\n<!DOCTYPE classads SYSTEM \"classads.dtd\">\n<classads>\n";
inline constexpr std::string_view kXmlFooter = "</classads>\n";

// A string literal in the current syntax, quotes included.
std::string quote(std::string_view text);

}  // namespace gleaner::classad
