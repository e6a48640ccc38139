// classad/operators.h (internal): the operators that need all their operands, which is all but &&, || and ?:.
// Integers wrap around, and shifts use the low six bits of their count.
#pragma once

#include "classad/value.h"

namespace gleaner::classad {

Value apply(Op op, const Value& operand);
Value apply(Op op, const Value& left, const Value& right);

}  // namespace gleaner::classad
