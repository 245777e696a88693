#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

/// `reduce` for f32. Native code for most models then builds none of the other types.
void reduce_floats(const ReduceParams<int64_t>& p, Operands at, Work& work);

}  // namespace ingot::cpu::INGOT_ISA
