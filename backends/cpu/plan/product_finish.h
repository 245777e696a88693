#pragma once

#include <cmath>

#include "backends/cpu/plan/planner.h"

namespace ingot::cpu {

/// What follows a product: a residual and a clamp, or a requantization, which kernels do in registers, or else a
/// program.
struct Finish {
  View result, bias, residual;
  /// Of a requantization.
  View scales, shifts;
  int64_t zero_point = 0;
  double low = -INFINITY;
  double high = INFINITY;
  ProgramViews program;
  /// Nodes that could not be fused after all, and get a call of their own.
  Nodes left_over;
};

/// `chain` is a conv or matmul, then the elementwise nodes that are fused to it.
Finish plan_finish(Planner& planner, Nodes chain);

}  // namespace ingot::cpu
