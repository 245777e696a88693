// The interval arithmetic that bounds a Dim. It saturates where a result would overflow.
#pragma once

#include "core/ir/dim.h"

namespace ingot {

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
/// Of floor_div().
Interval quotient_bounds(Interval a, Interval b);

}  // namespace ingot
