// Which buffer lies on which, in a plan without a fixed arena. At any sizes, a buffer starts where the highest of those
// below it ends. So a layout takes linear time, and when buffers grow, the others only move up.
#pragma once

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/runtime/model.h"

namespace ingot::cpu {

struct Stacking {
  std::vector<Region> regions;
  Ints below;
};

/// Keeps the order of the plan's offsets. Empty if its arena is fixed.
Stacking stacking_of(const Plan& plan);

}  // namespace ingot::cpu
