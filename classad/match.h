// classad/match.h: two-sided matching, and what an expression depends on.
#pragma once

#include <vector>

#include "classad/classad.h"

namespace gleaner::classad {

// Whether my Requirements hold against the target. An ad without Requirements accepts nothing.
bool accepts(const ClassAd& my, const ClassAd& target);

// Whether each accepts the other.
bool matches(const ClassAd& job, const ClassAd& machine);

// My Rank of the target. True is 1, and what is not a number is 0.
double rank(const ClassAd& my, const ClassAd& target);

struct References {
  // Each is sorted by Name's <=>, without doubles. A bare name that `my` lacks is in `target` alone, though setting
  // it in `my` would change the result too.
  std::vector<Name> mine;
  std::vector<Name> target;
  bool reads_clock = false;  // The result can change while the ads don't: time(), CurrentTime, random().
  bool dynamic = false;      // It may read attributes that are not listed, as eval() does.
};

// All that evaluating `expr` may read, following my attributes' own references. The target's are not followed.
References references(const Expr& expr, const ClassAd& my);

// `expr` with my attributes put in and constant parts worked out. Against any target it has the value of `expr`.
Expr flatten(const Expr& expr, const ClassAd& my);

}  // namespace gleaner::classad
