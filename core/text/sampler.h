#pragma once

#include "core/text/sampling.h"

namespace ingot::text {

/// Narrows the tokens down step by step, and draws one of the rest.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling);

  /// `earlier` are the tokens so far, the prompt's among them.
  int64_t pick(std::span<const float> logits, std::span<const int64_t> earlier);

 private:
  struct Candidate {
    float logit;
    int32_t token;
  };

  void take_step(Sampling::Step step, std::span<const int64_t> earlier);
  void penalize(std::span<const int64_t> earlier);
  /// Keeps the `count` likeliest, in order.
  void keep_best(size_t count);
  void keep_if_at_least(double share_of_best);
  /// The running sums of the candidates' probabilities, likeliest first.
  std::vector<double> totals();
  size_t draw();
  int64_t draw_by_mirostat(size_t vocabulary);
  double uniform();

  Sampling sampling_;
  uint64_t state_;
  /// The most surprise, in bits, that Mirostat allows now.
  double surprise_limit_;
  std::vector<Candidate> candidates_;
  bool is_sorted_ = false;
};

}  // namespace ingot::text
