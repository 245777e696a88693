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

/// Each step is taken for several rows in turn, so that short rows do not wait for each other's sums.
INGOT_INLINE void normalize(const NormalizeParams<int64_t>& p, Operands at, Work& work) {
  const float* scale = as<float>(at[2]);
  const float* bias = as<float>(at[3]);
  const int64_t block_rows = p.block_rows();
  for (int64_t item; work.next(item);) {
    const int64_t rows = min(block_rows, p.rows - item * block_rows);
    const float* input = as<float>(at[1]) + item * block_rows * p.length;
    float* result = as<float>(at[0]) + item * block_rows * p.length;
    float means[kMaxNormRows] = {};
    float factors[kMaxNormRows];
    for (int64_t row = 0; row < rows && p.centred != 0; ++row) {
      means[row] = mean_of(
          p.length, [&](int64_t i, int64_t count) INGOT_LAMBDA { return load(input + row * p.length + i, count); });
    }
    for (int64_t row = 0; row < rows; ++row) {
      const float variance = mean_of(p.length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
        const Floats deviation = load(input + row * p.length + i, count) - means[row];
        return deviation * deviation;
      });
      factors[row] = 1 / __builtin_sqrtf(variance + float_from_bits(p.epsilon));
    }
    // Down the columns, as a load right after a partial store to its cache line would stall.
    for_each_vector(p.length, [&](int64_t i, int64_t count) INGOT_LAMBDA {
      const Floats gain = load(scale + i, count);
      const Floats shift = p.centred != 0 ? load(bias + i, count) : Floats{};
      for (int64_t row = 0, at_row = i; row < rows; ++row, at_row += p.length)
        store(result + at_row, multiply_add((load(input + at_row, count) - means[row]) * factors[row], gain, shift),
              count);
    });
  }
}

}  // namespace ingot::cpu::INGOT_ISA
