#pragma once

#include "core/ir/module.h"

namespace ingot::quant {

struct Loss {
  /// "node conv1 (conv)" or "input x"
  std::string place;
  /// The signal-to-noise ratios, in dB, of its worst operand and of its result. Infinite where nothing was measured.
  double before = 0, after = 0;
  /// How much of that counts.
  double drop = 0;
  /// Empty for an input.
  Sources sources = {};
};

/// The node or input, among those that feed `output`, at which the signal-to-noise ratio drops most. `ratios` has one
/// entry for each of `values`. Drops that end far above `bar`, the required ratio, are ignored.
Loss greatest_loss(const Module& module, size_t output, const std::vector<const Value*>& values,
                   const std::vector<double>& ratios, double bar);

}  // namespace ingot::quant
