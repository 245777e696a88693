// One look at every sample: whether they are usable, what each input holds, and which ones judge the result.
#pragma once

#include "core/quant/samples.h"

namespace ingot::quant {

struct Survey {
  Samples calibration;
  /// Chosen by their content, so that neither the order of the samples nor the names of their files matter.
  Samples validation;
  bool is_held_out = false;
  /// What each input holds.
  std::vector<Range> extremes;
  /// The same, but only of those that the model reads as quantities, and so is calibrated for.
  InputRanges ranges;
};

/// Refuses samples that are constant in every input. Without `holds_out`, all of them calibrate.
Survey survey(const Samples& samples, const Module& module, bool holds_out);

}  // namespace ingot::quant
