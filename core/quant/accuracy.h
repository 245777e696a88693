#pragma once

#include "core/quant/calibration.h"

namespace ingot::quant {

/// 10 log10(signal / noise) for each output of `candidate`, against the same output of `reference`, over the
/// first `limit` samples. Infinite where they are equal.
std::vector<double> signal_to_noise(const Module& reference, const Module& candidate, const Samples& samples,
                                    int64_t limit, const Host& host);

}  // namespace ingot::quant
