// TOSA has no float division or square root, and their replacements may be off in the last bit: 41 × (1 / 41) is below
// 1. That is harmless unless a step function, such as floor, turns the error into a whole unit.
#pragma once

#include <unordered_set>

#include "backends/tosa/ops.h"

namespace ingot::tosa {

/// The floats that reach a rounding or a comparison through nothing but movements and plain arithmetic.
std::unordered_set<const Value*> values_before_steps(const Graph& graph);

/// Correctly rounded, as in IEEE 754, at the cost of about twenty operators.
Ref rounded_quotient(Ref dividend, Ref divisor);
Ref rounded_root(Ref x);

}  // namespace ingot::tosa
