// Products of 8-bit operands with zero points, in terms of the IR's one integer product, u8 × i8.
#pragma once

#include "core/ops/ops.h"

namespace ingot {

/// (a - a_zero) × (b - b_zero) as i32. Each zero point has its operand's type, and is one
/// element or has its rank, with size 1 along the summed axis.
Val integer_matmul(Val a, Val a_zero, Val b, Val b_zero);

/// `x_zero` is one element; `weight_zero` one, or one for each output channel.
Val integer_conv(Val x, Val x_zero, Val weights, Val weight_zero, const Window& window, int64_t groups);

/// Converts between u8 and i8 by shifting by 128. Shifting both an operand and its zero point keeps their difference.
Val shifted_to(DType dtype, Val x);

}  // namespace ingot
