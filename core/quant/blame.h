#pragma once

#include "core/ir/module.h"

namespace ingot::quant {

struct Loss {
  /// "node conv1 (conv)" or "input x"
  std::string place;
  /// In dB, of its worst operand and of its result. Infinite where nothing was measured.
  double before, after;
};

/// Where, on the way to an output, the signal-to-noise ratio drops most. `ratios` are those of `values`.
/// Drops that end far above `bar` do not count.
Loss greatest_loss(const Module& module, size_t output, const std::vector<const Value*>& values,
                   const std::vector<double>& ratios, double bar);

}  // namespace ingot::quant
