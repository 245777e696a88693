// A tape is a file like any other, so nothing in it is trusted.
#pragma once

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

/// Checks what does not depend on sizes: every index, count and enum. Refuses the plan as invalid input.
void verify_structure(const Plan& plan);

struct Launch {
  int64_t items = 0;
  int64_t cost = 0;
};

/// Checks that with these sizes the instruction stays inside its buffers.
Launch verify_bounds(const Plan& plan, const Instruction& instruction, const int64_t* sizes);

}  // namespace ingot::cpu
