// One look at every sample: whether they are usable, what each input holds, and which ones judge the result.
#pragma once

#include "core/quant/samples.h"

namespace ingot::quant {

struct Survey {
  Samples calibration;
  /// Chosen by their content, so that neither the order of the samples nor the names of their files matter.
  Samples validation;
  bool is_held_out = false;
  /// For each input that the model reads as a quantity.
  InputRanges ranges;
};

/// Refuses samples that are constant in every input. Without `holds_out`, all of them calibrate.
Survey survey(const Samples& samples, const Module& module, bool holds_out);

}  // namespace ingot::quant
