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
  /// The ratio of the median sample. Unlike the overall one, a single sample with large values cannot dominate it.
  double median_snr = INFINITY;
  /// The ratio of the values that are bounded by 0 and 1. Larger ones in the same tensor would hide their errors.
  double share_snr = INFINITY;
  /// How often labels, or the best class in each row of scores, match the float model's.
  Agreement agreement;

  [[nodiscard]] double snr() const {
    return kind == Kind::numbers ? std::min({overall_snr, median_snr, share_snr}) : overall_snr;
  }
  /// The fraction of choices that must agree. At kUsualLeastSnr it is 90%, or 98% for sequences.
  [[nodiscard]] double least_agreement(double least_snr) const;
};

/// Compares each output of `candidate` with that of `reference`. If only the candidate rejects a sample, the error has
/// the status of a failed check.
std::vector<Accuracy> measure_accuracy(const Module& reference, const Module& candidate, const Samples& samples,
                                       const Host& host);

}  // namespace ingot::quant
