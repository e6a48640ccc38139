// classad/bounds.h: the bounds that keep any text from hanging or crashing its reader.
// Text past a bound is a syntax error, and an evaluation past one gives `error`.
#pragma once

#include <cstddef>

namespace gleaner::classad {

// The text of one expression, or of one ad in brackets.
inline constexpr std::size_t kMaxExpressionBytes = std::size_t{4} << 20;
// Its names, literals and operators.
inline constexpr std::size_t kMaxExpressionTokens = 200'000;
// Levels of nesting. A run of one operator, such as a || b || c, is one level however long it is.
inline constexpr int kMaxDepth = 400;

// Levels of nesting while evaluating, counted through the attributes referred to.
inline constexpr int kMaxEvaluationDepth = 1'200;
// The work of one evaluation. A step is one node visited, or a few bytes of text read.
inline constexpr std::size_t kMaxEvaluationSteps = 1'000'000;
// The strings and lists that one evaluation may build, in all.
inline constexpr std::size_t kMaxEvaluationBytes = std::size_t{32} << 20;

}  // namespace gleaner::classad
