#pragma once

#include <optional>

#include "core/ops/ops.h"

namespace ingot {

/// A float value as scale × (stored − zero_point). All three have one rank.
struct Quantized {
  Val stored, scale, zero_point;

  [[nodiscard]] bool is_per_tensor() const { return scale.count() == 1 && zero_point.count() == 1; }
  /// Whether the scale and zero point change along no axis but this one.
  [[nodiscard]] bool varies_only_along(int64_t axis) const;
};

/// Matches a dequantize followed by any transposes, reshapes and slices, and applies those to its operands instead.
std::optional<Quantized> as_quantized(Val x);

}  // namespace ingot
