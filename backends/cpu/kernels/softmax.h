#pragma once

#include "backends/cpu/kernels/math.h"

namespace ingot::cpu::INGOT_ISA {

/// e^x, for x up to 0. Masked scores become exact zeros without passing through denormals, which are slow.
INGOT_INLINE Floats softmax_weight(Floats x) {
  return x < -87.0F ? Floats{} : quick_exponential(at_least(x, splat(-87.0F)), 1);
}

/// Writes exp(score - the largest score), where `score(offset, count)` gives a vector of them, and returns the sum.
template <class Score>
INGOT_INLINE float exponentiate_row(float* row, int64_t length, Score score) {
  Floats largest = splat(-kInfinity);
  for_each_vector(length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
    const Floats x = fill_tail(score(i, count), count, -kInfinity);
    store(row + i, x, count);
    largest = at_least(largest, x);
  });
  const float shift = largest_lane(largest);
  Floats sum{};
  for_each_vector(length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
    const Floats y = softmax_weight(load(row + i, count) - shift);
    store(row + i, y, count);
    sum += fill_tail(y, count, 0.0F);
  });
  return sum_of_lanes(sum);
}

INGOT_INLINE void scale_row(float* row, int64_t length, float factor) {
  for_each_vector(length,
                  [&](int64_t i, int64_t count) INGOT_LAMBDA { store(row + i, load(row + i, count) * factor, count); });
}

INGOT_INLINE void softmax(const SoftmaxParams<int64_t>& p, Operands at, Work& work) {
  for (int64_t item; work.next(item);) {
    const float* input = as<float>(at[1]) + item * p.length;
    float* result = as<float>(at[0]) + item * p.length;
    const float sum = exponentiate_row(result, p.length,
                                       [&](int64_t i, int64_t count) INGOT_LAMBDA { return load(input + i, count); });
    scale_row(result, p.length, 1 / sum);
  }
}

}  // namespace ingot::cpu::INGOT_ISA
