// classad/printer.h (internal): trees to text, in each of the language's styles.
#pragma once

#include <string>
#include <vector>

#include "classad/classad.h"

namespace gleaner::classad {

enum class Style {
  exact,     // Parses back to the same tree.
  old,       // As `-long` prints.
  language,  // As string() and unparse() give it: reals with 16 digits and an exponent, and `is` for =?=.
};

void print(std::string& out, const Expr& expr, Style style);
void print(std::string& out, const Name& name);  // In quotes if it needs them.

// All that the ad and its chain hold.
std::vector<Attribute> alphabetical(const ClassAd& ad);

}  // namespace gleaner::classad
