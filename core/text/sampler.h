#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::text {

struct Sampling {
  double temperature = 0;  // 0 takes the likeliest token
  int64_t top_k = 40;      // 0 keeps all
  double top_p = 0.95;
  uint64_t seed = 0;
};

/// Keeps the `top_k` likeliest tokens, applies the temperature, keeps the fewest that hold `top_p`, and draws one.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling) : sampling_(sampling), state_(sampling.seed) {}

  int64_t pick(std::span<const float> logits);

 private:
  double uniform();

  Sampling sampling_;
  uint64_t state_;
  std::vector<int32_t> order_;
};

}  // namespace ingot::text
