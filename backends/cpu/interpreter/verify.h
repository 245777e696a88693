// A tape is a file like any other, so nothing in it is trusted.
#pragma once

#include "backends/cpu/plan/kernel_info.h"

namespace ingot::cpu {

/// Checks what does not depend on sizes: every index, count, enum and layout. Refuses the plan as invalid input.
void verify_structure(const Plan& plan);
/// The same, and then sets `scratch_bytes` to what this build's kernels need.
void verify_and_set_scratch(Plan& plan);

/// Checks that the instruction can run with these sizes. `reach` gets the room that it needs in the buffer of each
/// operand, and then of each stream.
Launch verify_bounds(const Instruction& instruction, const int64_t* sizes, std::span<int64_t> reach);

}  // namespace ingot::cpu
