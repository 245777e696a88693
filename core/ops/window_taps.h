// Sliding windows written out as slices, for convolutions and pools that no single op can express.
#pragma once

#include "core/ops/ops.h"

namespace ingot {

/// One spatial axis of a sliding window. `before` and `after` are its padding.
struct WindowAxis {
  int64_t kernel = 1, stride = 1, dilation = 1;
  Dim before, after;

  /// The distance from the first tap to the last, both included.
  [[nodiscard]] Dim reach() const { return Dim(kernel - 1) * dilation + 1; }
  [[nodiscard]] Dim output_size(const Dim& input) const {
    return floor_div(input + before + after - reach(), stride) + 1;
  }
};

/// For each tap (position in the kernel), in row-major order: the element of `x` under it at every output position.
/// `window` applies to the axes from `first_axis` on, and padding holds `fill`.
Vals window_taps(Val x, int64_t first_axis, const std::vector<WindowAxis>& window, Operand fill);

}  // namespace ingot
