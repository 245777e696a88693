#include "core/text/sampler.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/base/error.h"

namespace ingot::text {
namespace {

/// Infinite logits would have no probabilities.
float bounded(double logit) { return static_cast<float>(std::clamp<double>(logit, -FLT_MAX, FLT_MAX)); }

int64_t likeliest(std::span<const float> logits) {
  int64_t best = 0;
  float highest = -INFINITY;
  for (int64_t id = 0; id < std::ssize(logits); ++id) {
    if (logits[id] <= highest) continue;
    if (!std::isfinite(logits[id]))
      throw Error(Status::invalid, "the model's logits are not finite; its weights may be damaged");
    highest = logits[best = id];
  }
  return best;
}

}  // namespace

Sampler::Sampler(const Sampling& sampling)
    : sampling_(sampling), state_(sampling.seed), surprise_limit_(2 * sampling.mirostat_tau) {}

/// SplitMix64, so that a seed gives the same text with every standard library.
double Sampler::uniform() {
  uint64_t bits = state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

int64_t Sampler::pick(std::span<const float> logits, std::span<const int64_t> earlier) {
  const int64_t best = likeliest(logits);
  if (sampling_.temperature == 0 && sampling_.repeat_penalty == 1 && sampling_.suppressed.empty()) return best;

  candidates_.resize(logits.size());
  is_sorted_ = false;
  for (int32_t token = 0; token < std::ssize(logits); ++token) candidates_[token] = {logits[token], token};
  for (const int64_t token : sampling_.suppressed) {
    if (token >= 0 && token < std::ssize(logits)) candidates_[token].logit = -INFINITY;
  }
  std::erase_if(candidates_, [](const Candidate& each) { return each.logit == -INFINITY; });
  if (candidates_.empty()) throw Error(Status::invalid, "the model allows no token at all");

  for (const Sampling::Step step : sampling_.steps) {
    if (sampling_.temperature > 0 || step == Sampling::Step::penalties) take_step(step, earlier);
  }
  if (sampling_.temperature == 0) keep_best(1);
  return sampling_.mirostat != 0 ? draw_by_mirostat(logits.size()) : candidates_[draw()].token;
}

void Sampler::take_step(Sampling::Step step, std::span<const int64_t> earlier) {
  switch (step) {
    case Sampling::Step::penalties: return penalize(earlier);
    case Sampling::Step::top_k: return keep_best(sampling_.top_k > 0 ? sampling_.top_k : SIZE_MAX);
    case Sampling::Step::min_p: return keep_if_at_least(sampling_.min_p);
    case Sampling::Step::top_p: {
      const std::vector<double> sums = totals();
      return keep_best(std::ranges::lower_bound(sums, sampling_.top_p) - sums.begin() + 1);
    }
    case Sampling::Step::xtc: {  // "exclude top choices": of those above the threshold, only the last stays
      if (sampling_.xtc_probability <= 0 || uniform() >= sampling_.xtc_probability) return;
      const std::vector<double> sums = totals();
      int64_t last = 0;
      while (last + 1 < std::ssize(sums) && sums[last + 1] - sums[last] >= sampling_.xtc_threshold) ++last;
      candidates_.erase(candidates_.begin(), candidates_.begin() + last);
      return;
    }
    case Sampling::Step::temperature:
      for (Candidate& each : candidates_) each.logit = bounded(each.logit / sampling_.temperature);
  }
}

void Sampler::penalize(std::span<const int64_t> earlier) {
  if (sampling_.repeat_penalty == 1) return;
  const auto count = std::min(earlier.size(), static_cast<size_t>(sampling_.penalty_window));
  std::vector<int64_t> recent(earlier.end() - static_cast<int64_t>(count), earlier.end());
  std::ranges::sort(recent);
  for (Candidate& each : candidates_) {
    if (std::ranges::binary_search(recent, each.token))
      each.logit =
          bounded(each.logit > 0 ? each.logit / sampling_.repeat_penalty : each.logit * sampling_.repeat_penalty);
  }
  is_sorted_ = false;
}

void Sampler::keep_best(size_t count) {
  const auto end = candidates_.begin() + static_cast<int64_t>(std::min(count, candidates_.size()));
  const auto is_likelier = [](const Candidate& a, const Candidate& b) {
    return a.logit != b.logit ? a.logit > b.logit : a.token < b.token;
  };
  if (!is_sorted_) std::partial_sort(candidates_.begin(), end, candidates_.end(), is_likelier);
  candidates_.erase(end, candidates_.end());
  is_sorted_ = true;
}

void Sampler::keep_if_at_least(double share_of_best) {
  if (share_of_best <= 0) return;
  keep_best(SIZE_MAX);
  const double least = candidates_[0].logit + std::log(std::min(share_of_best, 1.0));
  std::erase_if(candidates_, [&](const Candidate& each) { return each.logit < least; });
}

std::vector<double> Sampler::totals() {
  keep_best(SIZE_MAX);
  std::vector<double> sums;
  double sum = 0;
  for (const Candidate& each : candidates_) sums.push_back(sum += std::exp(double{each.logit} - candidates_[0].logit));
  for (double& each : sums) each /= sum;
  return sums;
}

size_t Sampler::draw() {
  const std::vector<double> sums = totals();
  return std::upper_bound(sums.begin(), sums.end() - 1, uniform()) - sums.begin();
}

/// Basu et al., "Mirostat": cuts the tail so that the surprise of the tokens drawn stays near a target.
int64_t Sampler::draw_by_mirostat(size_t vocabulary) {
  const double best = totals()[0];
  if (sampling_.mirostat == 2) {
    keep_if_at_least(std::exp2(-surprise_limit_) / best);
  } else {
    constexpr size_t kFitted = 100;  // the tokens that Zipf's exponent is fitted to
    double products = 0;
    double squares = 0;
    for (size_t rank = 1; rank < std::min(kFitted, candidates_.size()); ++rank) {
      const double step = std::log1p(1 / static_cast<double>(rank));
      products += step * (candidates_[rank - 1].logit - candidates_[rank].logit);
      squares += step * step;
    }
    const double excess = products / squares - 1;
    const auto size = static_cast<double>(vocabulary);
    const double count =
        std::pow(excess * std::exp2(surprise_limit_) / (1 - std::pow(size, -excess)), 1 / (excess + 1));
    keep_best(count >= 1 ? static_cast<size_t>(std::min(count, size)) : 1);
  }
  const size_t drawn = draw();
  const double probability = totals()[0] * std::exp(double{candidates_[drawn].logit} - candidates_[0].logit);
  surprise_limit_ -= sampling_.mirostat_eta * (-std::log2(probability) - sampling_.mirostat_tau);
  return candidates_[drawn].token;
}

}  // namespace ingot::text
