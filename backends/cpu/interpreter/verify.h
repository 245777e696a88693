// A tape is a file like any other, so nothing in it is trusted.
#pragma once

#include "backends/cpu/plan/kernel_info.h"

namespace ingot::cpu {

/// Checks what does not depend on sizes: every index, count, enum and layout. Refuses the plan as invalid input.
void verify_structure(const Plan& plan);
/// The same, and then sets `scratch_bytes` to what this build's kernels need.
void verify_and_set_scratch(Plan& plan);

/// Checks that with these sizes the instruction stays inside its buffers.
Launch verify_bounds(const Plan& plan, const Instruction& instruction, const int64_t* sizes);

}  // namespace ingot::cpu
