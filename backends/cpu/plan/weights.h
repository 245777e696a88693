// Weights in the forms that kernels read. Constants are packed while the artifact is written, others by an instruction.
#pragma once

#include "backends/cpu/plan/planner.h"

namespace ingot::cpu {

struct Weights {
  View packed;
  /// Of balanced weights, which must be constant: the list that kernels/balance.h describes.
  View balance = {};
};

/// The right-hand side of a matmul, [depth, columns] or one such for each element of `batch`.
Weights packed_matrices(Planner& planner, const Value* matrices, const Shape& batch, bool is_balanced);

/// Conv weights, with each group's kernel read as `taps` equal runs.
Weights packed_filters(Planner& planner, const Value* filters, int64_t groups, int64_t taps, bool is_balanced);

/// [taps, channels], as f32 or i32.
View depthwise_filters(Planner& planner, const Value* filters);

/// Constant 3×3 weights, transformed for F(tile, 3).
View winograd_filters(Planner& planner, const Value* filters, const WinogradParams<Dim>& p);

}  // namespace ingot::cpu
