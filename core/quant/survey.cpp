#include "core/quant/survey.h"

#include <algorithm>
#include <set>

#include "core/eval/value_ranges.h"
#include "core/ir/axes.h"
#include "core/quant/input_guard.h"
#include "core/support/fail.h"
#include "core/support/hash.h"
#include "core/support/text.h"

namespace ingot::quant {
namespace {

/// From this many different samples on, a quarter are held out.
constexpr size_t kEnoughToHoldOut = 32;
constexpr size_t kMostJudged = 128;
constexpr int64_t kMostJudgedFrames = 2048;

/// The most extreme value so far, and the sample that has it. Ties go to the least hash, so order does not matter.
struct Record {
  double value = -INFINITY;
  uint64_t hash = UINT64_MAX;

  void offer(double other, uint64_t other_hash) {
    if (other > value || (other == value && other_hash < hash)) *this = {other, other_hash};
  }
};

/// A stream is judged on its last frames, since errors in its state show only over a run of them.
void split_stream(const Samples& samples, Survey& result) {
  const int64_t judged = std::min(result.is_held_out ? samples.count / 4 : samples.count, kMostJudgedFrames);
  result.calibration = samples.subset(axis_range(0, samples.count - (result.is_held_out ? judged : 0)));
  result.validation = samples.subset(axis_range(samples.count - judged, samples.count));
}

}  // namespace

Survey survey(const Samples& samples, const Module& module, bool holds_out) {
  const size_t inputs = module.input_names.size();
  std::vector<Record> negated_lows(inputs);
  std::vector<Record> highs(inputs);
  std::vector<uint64_t> hashes;
  for (int64_t index = 0; index < samples.count; ++index) {
    const Tensors sample = samples.load(index);
    Hasher hasher;
    for (const Tensor& tensor : sample) hasher.add(tensor.bytes());
    hashes.push_back(hasher.low_bits());
    for (size_t i = 0; i < inputs; ++i) {
      const Range range = range_of(sample[i]);
      negated_lows[i].offer(-range.low, hashes.back());
      highs[i].offer(range.high, hashes.back());
    }
  }

  Survey result;
  std::set<uint64_t> candidates(hashes.begin(), hashes.end());
  result.is_held_out = holds_out && candidates.size() >= kEnoughToHoldOut;
  const size_t wanted = std::min(result.is_held_out ? candidates.size() / 4 : candidates.size(), kMostJudged);
  bool varies = false;
  for (size_t i = 0; i < inputs; ++i) {
    const Range range{-negated_lows[i].value, highs[i].value};
    result.extremes.push_back(range);
    varies = varies || range.low < range.high;
    const bool has_range = range.low <= range.high && is_quantity(*module.program, module.program->inputs[i]);
    result.ranges.push_back(has_range ? std::optional(range) : std::nullopt);
    // Samples that hold a minimum or a maximum are never held out, so that the calibrated range covers every sample.
    for (const Record& record : {negated_lows[i], highs[i]}) {
      if (result.is_held_out && has_range && candidates.size() > wanted) candidates.erase(record.hash);
    }
  }
  if (!varies && !samples.is_synthetic) {
    invalid("every input is constant in these samples (all of {} is {}), so they say nothing about real data",
            display(module.input_names[0]), highs[0].value);
  }
  for (const State state : samples.states) result.ranges[state.input].reset();
  if (samples.is_stream()) {
    split_stream(samples, result);
    return result;
  }
  candidates.erase(std::next(candidates.begin(), static_cast<int64_t>(wanted)), candidates.end());

  Ints calibrating;
  Ints judging;
  std::set<uint64_t> judged;
  for (int64_t index = 0; index < samples.count; ++index) {
    const bool judges = candidates.contains(hashes[index]);
    if (judges && judged.insert(hashes[index]).second) judging.push_back(index);
    if (!judges || !result.is_held_out) calibrating.push_back(index);
  }
  result.calibration = samples.subset(calibrating);
  result.calibration.preferred = axis_range(0, std::ssize(calibrating));
  std::ranges::sort(result.calibration.preferred, {}, [&](int64_t index) { return hashes[calibrating[index]]; });
  result.validation = samples.subset(judging);
  return result;
}

}  // namespace ingot::quant
