#include "core/text/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/error.h"

namespace ingot::text {

/// SplitMix64, so that a seed gives the same text with every standard library.
double Sampler::uniform() {
  uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

int64_t Sampler::pick(std::span<const float> logits) {
  int64_t best = 0;
  float highest = -INFINITY;
  for (int64_t id = 0; id < std::ssize(logits); ++id) {
    if (logits[id] <= highest) continue;
    if (!std::isfinite(logits[id]))
      throw Error(Status::invalid, "the model's logits are not finite; its weights may be damaged");
    highest = logits[best = id];
  }
  if (sampling_.temperature == 0 || !std::isfinite(highest)) return best;

  order_.resize(logits.size());
  std::iota(order_.begin(), order_.end(), 0);
  const int64_t kept = sampling_.top_k > 0 ? std::min(sampling_.top_k, std::ssize(order_)) : std::ssize(order_);
  std::partial_sort(order_.begin(), order_.begin() + kept, order_.end(),
                    [&](int32_t a, int32_t b) { return logits[a] != logits[b] ? logits[a] > logits[b] : a < b; });
  std::vector<double> totals(kept);
  for (int64_t i = 0; i < kept; ++i)
    totals[i] = (i > 0 ? totals[i - 1] : 0) + std::exp((logits[order_[i]] - highest) / sampling_.temperature);
  const auto last = std::ranges::lower_bound(totals, sampling_.top_p * totals.back());
  return order_[std::upper_bound(totals.begin(), last, uniform() * *last) - totals.begin()];
}

}  // namespace ingot::text
