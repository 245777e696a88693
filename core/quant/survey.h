// A first pass over the samples: checks them, finds each input's range, and holds some out for validation.
#pragma once

#include "core/quant/samples.h"

namespace ingot::quant {

struct Survey {
  Samples calibration;
  /// Chosen by their content, so that neither the order of the samples nor the names of their files matter.
  Samples validation;
  bool is_held_out = false;
  /// The least and greatest value of each input.
  std::vector<Range> extremes;
  /// The same, but only for inputs that are calibrated: see is_quantity().
  InputRanges ranges;
};

/// Refuses samples that are constant in every input. Without `holds_out`, all samples are used for calibration.
Survey survey(const Samples& samples, const Module& module, bool holds_out);

}  // namespace ingot::quant
