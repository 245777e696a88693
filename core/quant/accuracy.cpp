#include "core/quant/accuracy.h"

#include <algorithm>
#include <numbers>

#include "core/base/error.h"
#include "core/eval/value_ranges.h"
#include "core/ops/ops.h"
#include "core/quant/parts.h"
#include "core/quant/streams.h"

namespace ingot::quant {
namespace {

using Kind = Accuracy::Kind;
using Reals = std::vector<double>;

double decibels(double signal, double noise) { return noise == 0 ? INFINITY : 10 * std::log10(signal / noise); }

/// What an output means, as far as the graph shows it.
struct Meaning {
  bool is_label;
  double zero_point = 0;
  /// As from find_shares().
  std::vector<bool> shares = {false};
};

Meaning meaning_of(const Module& module, const Value* value) {
  const Node* node = value->producer;
  while (node != nullptr && node->op->kind == OpKind::movement && !node->is(op::concat)) {
    value = node->inputs[0];
    node = value->producer;
  }
  if (node != nullptr && node->is(op::quantize)) {
    const BindingPtr zero_point = module.binding_of(node->inputs[2]);
    return {false, zero_point ? zero_point->load().real(0) : 0};
  }
  if (node == nullptr || !node->is(op::cast) || value->type.dtype == DType::boolean)
    return {!is_float(value->type.dtype)};
  const Value* source = node->inputs[0];
  // An integer input that is cast to float, such as pixels or counts, is a number and not a label.
  const bool is_choice = source->type.dtype == DType::boolean || source->producer != nullptr;
  return {is_choice && meaning_of(module, source).is_label};
}

/// Calls `visit(first, stride)` for each row along `axis`, while that returns true.
template <class Visit>
bool all_rows(const Ints& shape, int64_t axis, Visit visit) {
  const int64_t stride = dense_strides(shape)[axis];
  for (int64_t row = 0; row < element_count(shape) / shape[axis]; ++row) {
    if (!visit(row / stride * stride * shape[axis] + row % stride, stride)) return false;
  }
  return true;
}

/// The axis along which the values are probabilities, or -1.
int64_t class_axis(const Reals& values, const Ints& shape) {
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    const auto sums_to_one = [&](int64_t first, int64_t stride) {
      double sum = 0;
      for (int64_t k = 0; k < shape[axis]; ++k)
        sum += values[first + k * stride] >= 0 ? values[first + k * stride] : NAN;
      return std::fabs(sum - 1) < 0.02;
    };
    if (shape[axis] > 1 && all_rows(shape, axis, sums_to_one)) return axis;
  }
  return -1;
}

/// Values at or below this level mean "masked". They are so large that they would dominate the signal's power.
double mask_level(Range range) {
  return range.low <= -1e4 && std::fabs(range.high) < -range.low / 100 ? range.low / 2 : -INFINITY;
}

/// The best class of each row.
std::vector<Choice> choices_among(const Reals& wanted, const Reals& found, const Ints& shape, int64_t axis, Kind kind,
                                  double masked) {
  std::vector<Choice> choices;
  all_rows(shape, axis, [&](int64_t first, int64_t stride) {
    int64_t best = first;
    int64_t chosen = first;
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (int64_t at = first; at < first + shape[axis] * stride; at += stride) {
      if (wanted[at] > wanted[best]) best = at;
      if (found[at] > found[chosen]) chosen = at;
      if (!(wanted[at] > masked)) continue;
      count += 1;
      sum += wanted[at];
      squares += wanted[at] * wanted[at];
    }
    // A class that is half as likely as the best is a near tie. Scores that are not probabilities may not be logits
    // either, so for them a gap of half their standard deviation is a near tie too.
    const double spread = std::sqrt(std::max(squares / count - sum * sum / (count * count), 0.0));
    const double tie = kind == Kind::probabilities ? wanted[best] / 2 : std::max(std::numbers::ln2, spread / 2);
    const auto class_at = [&](int64_t at) -> int64_t { return (at - first) / stride; };
    choices.push_back({static_cast<double>(class_at(best)), static_cast<double>(class_at(chosen)),
                       !(wanted[best] - wanted[chosen] > tie)});
    return true;
  });
  return choices;
}

/// Accumulates the accuracy of one output over the samples.
class Tally {
 public:
  explicit Tally(Meaning meaning) : meaning_(std::move(meaning)) {}

  void add(const Tensor& expected, const Tensor& actual) {
    const Ints& shape = expected.shape();
    if (shape != actual.shape()) {  // the data decides its size
      noise_ = INFINITY;
      ++result_.agreement.choices;
      ++result_.agreement.disagreements;
      return;
    }
    if (expected.count() == 0) return;
    const Reals wanted = expected.reals();
    const Reals found = actual.reals();
    const double masked = mask_level(range_of(expected));
    add_noise(wanted, found, masked);
    if (meaning_.is_label) {
      std::vector<Choice> choices;
      for (size_t i = 0; i < wanted.size(); ++i) choices.push_back({wanted[i], found[i]});
      return result_.agreement.add(choices);
    }
    const int64_t axis = class_axis(wanted, shape);
    are_probabilities_ = are_probabilities_ && axis >= 0;
    if (axis >= 0) return add_rows(choices_among(wanted, found, shape, axis, Kind::probabilities, masked), shape, axis);
    // Logits with a large common offset have a high signal-to-noise ratio even when their order is lost.
    const int64_t last = std::ssize(shape) - 1;
    if (last >= 0 && last < 3 && shape[last] > 2)
      result_.agreement.add_all(choices_among(wanted, found, shape, last, Kind::numbers, masked));
  }

  Accuracy finish() {
    result_.kind = meaning_.is_label                        ? Kind::labels
                   : are_probabilities_ && !ratios_.empty() ? Kind::probabilities
                                                            : Kind::numbers;
    result_.overall_snr = decibels(signal_, noise_);
    if (share_signal_ > 0) result_.share_snr = decibels(share_signal_, share_noise_);
    std::ranges::sort(ratios_);
    // For gates and confidences, a sample that is near 0 throughout has a poor ratio without being wrong.
    if (!ratios_.empty() && meaning_.shares != std::vector{true})
      result_.median_snr = ratios_[(ratios_.size() - 1) / 2];
    return result_;
  }

 private:
  void add_noise(const Reals& wanted, const Reals& found, double masked) {
    double signal = 0;
    double noise = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!std::isfinite(wanted[i]) || (wanted[i] <= masked && found[i] <= masked)) continue;
      const double error = found[i] - wanted[i];
      if (wanted[i] > masked) signal += (wanted[i] - meaning_.zero_point) * (wanted[i] - meaning_.zero_point);
      noise += std::isnan(error) ? INFINITY : error * error;
      if (!meaning_.shares[i % meaning_.shares.size()]) continue;
      share_signal_ += wanted[i] * wanted[i];
      share_noise_ += error * error;
    }
    signal_ += signal;
    noise_ += noise;
    if (signal > 0) ratios_.push_back(decibels(signal, noise));
  }

  /// Probabilities of [batch, time, classes] are a sequence for each item of the batch.
  void add_rows(std::span<const Choice> rows, const Ints& shape, int64_t axis) {
    if (shape.size() != 3 || axis != 2) return result_.agreement.add(rows);
    for (int64_t item = 0; item < shape[0]; ++item)
      result_.agreement.add_sequence(rows.subspan(item * shape[1], shape[1]));
  }

  Meaning meaning_;
  Accuracy result_;
  double signal_ = 0, noise_ = 0, share_signal_ = 0, share_noise_ = 0;
  Reals ratios_;
  bool are_probabilities_ = true;
};

}  // namespace

double Accuracy::least_agreement(double least_snr) const {
  // Plain numbers may not be scores at all, so they fail only if the best index is mostly wrong.
  if (kind == Kind::numbers) return 0.5;
  // Sequences are held to a stricter limit, since one wrong letter spoils a whole line.
  const double factor = agreement.has_sequences ? 0.6 : 3;
  return std::max(1 - factor * std::pow(10, -least_snr / 10), 0.0);
}

std::vector<Accuracy> measure_accuracy(const Module& reference, const Module& candidate, const Samples& samples,
                                       const Host& host) {
  const Runner run_reference = host.make_runner(reference);
  StreamRunner run_candidate(host.make_runner(candidate), samples);
  std::vector<Tally> tallies;
  for (const Value* output : reference.program->outputs) {
    Meaning meaning = meaning_of(reference, output);
    meaning.shares = find_shares(reference, output);
    tallies.emplace_back(meaning);
  }
  for (int64_t index = 0; index < samples.count; ++index) {
    const Tensors sample = samples.load(index);
    const Tensors expected = run_reference(sample);
    Tensors found;
    try {
      found = run_candidate(index, sample);
    } catch (const Error& error) {
      throw Error(error.status() == Status::invalid ? Status::check_failed : error.status(), error.what());
    }
    for (size_t k = 0; k < tallies.size(); ++k) tallies[k].add(expected[k], found[k]);
    if (host.progress) host.progress("comparing with float", index + 1, samples.count);
  }
  std::vector<Accuracy> results;
  for (Tally& tally : tallies) results.push_back(tally.finish());
  return results;
}

}  // namespace ingot::quant
