#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

/// The mean of `term(offset, count)`, summed in runs so that rounding errors do not grow with a long row.
template <class Term>
INGOT_INLINE float mean_of(int64_t length, Term term) {
  constexpr int64_t kRun = 2048;
  double total = 0;
  for (int64_t begin = 0; begin < length; begin += kRun) {
    Floats sum{};
    for_each_vector(min(kRun, length - begin), [&](int64_t i, int64_t count) INGOT_LAMBDA {
      sum += fill_tail(term(begin + i, count), count, 0.0F);
    });
    total += sum_of_lanes(sum);
  }
  return static_cast<float>(total / static_cast<double>(length));
}

INGOT_INLINE void normalize(const NormalizeParams<int64_t>& p, Operands at, Work& work) {
  const float* scale = as<float>(at[2]);
  const float* bias = as<float>(at[3]);
  for (int64_t item; work.next(item);) {
    const float* input = as<float>(at[1]) + item * p.length;
    float* result = as<float>(at[0]) + item * p.length;
    const float mean = p.centred == 0 ? 0 : mean_of(p.length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
      return load(input + i, count);
    });
    const float variance = mean_of(p.length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
      const Floats deviation = load(input + i, count) - mean;
      return deviation * deviation;
    });
    const float factor = 1 / __builtin_sqrtf(variance + float_from_bits(p.epsilon));
    for_each_vector(p.length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
      const Floats shift = p.centred != 0 ? load(bias + i, count) : Floats{};
      store(result + i, multiply_add((load(input + i, count) - mean) * factor, load(scale + i, count), shift), count);
    });
  }
}

}  // namespace ingot::cpu::INGOT_ISA
