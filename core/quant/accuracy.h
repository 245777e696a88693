// How close a lossy module comes to the float one, and whether that is close enough.
#pragma once

#include "core/quant/agreement.h"
#include "core/quant/calibration.h"

namespace ingot::quant {

/// The least signal-to-noise ratio that a compile accepts by default, in dB.
inline constexpr double kUsualLeastSnr = 15;

struct Accuracy {
  enum class Kind {
    numbers,
    probabilities,  // they sum to 1 along an axis of classes
    labels,         // classes, indices or masks, which are right or wrong
  };
  Kind kind = Kind::numbers;
  /// 10 log10(signal / noise) over all samples; infinite if there is no noise.
  double overall_snr = INFINITY;
  /// The same of the median sample, which one loud sample cannot hide.
  double median_snr = INFINITY;
  /// Of labels, or of the best class in each row of scores.
  Agreement agreement;

  [[nodiscard]] double snr() const { return kind == Kind::numbers ? std::min(overall_snr, median_snr) : overall_snr; }
  /// The share of choices that must agree. At the usual bar it is 90%, or 98% for sequences.
  [[nodiscard]] double least_agreement(double least_snr) const;
};

/// For each output of `candidate`, against the same output of `reference`. If only the candidate stops with an error,
/// that has the status of a failed check.
std::vector<Accuracy> measure_accuracy(const Module& reference, const Module& candidate, const Samples& samples,
                                       const Host& host);

}  // namespace ingot::quant
