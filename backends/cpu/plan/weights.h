// Weights in the forms that kernels read. Constants are packed while the artifact is written, others by an instruction.
#pragma once

#include "backends/cpu/plan/planner.h"

namespace ingot::cpu {

/// The right-hand side of a matmul, [depth, columns] or one such for each element of `batch`.
View packed_matrices(Planner& planner, const Value* matrices, const Shape& batch);

/// Conv weights, with each group's kernel read as `taps` equal runs.
View packed_filters(Planner& planner, const Value* filters, int64_t groups, int64_t taps);

/// [taps, channels], as f32 or i32.
View depthwise_filters(Planner& planner, const Value* filters);

/// Constant 3×3 weights, transformed for F(tile, 3).
View winograd_filters(Planner& planner, const Value* filters, int64_t tile);

}  // namespace ingot::cpu
