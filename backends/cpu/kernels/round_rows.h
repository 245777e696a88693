#pragma once

#include "backends/cpu/kernels/math.h"

namespace ingot::cpu::INGOT_ISA {

/// Records a group's scale, and what the sums of the integers in its two halves add to a product of this format.
INGOT_INLINE void finish_group(RoundedChunk& chunk, int64_t group, float scale, float low, float high,
                               const BlockInfo& format) {
  // Integers cannot carry a NaN or an infinity, so the scale does.
  const bool is_number = low + high == low + high;
  chunk.scales[group] = is_number ? scale : low + high;
  const auto correction = [&](float sum) INGOT_LAMBDA {
    return format.has_minimum ? bit_cast<int32_t>(-scale * sum)
           : is_number        ? -format.offset * static_cast<int32_t>(sum)
                              : 0;
  };
  if (format.group == kGroupDepth) {
    chunk.corrections[group] = correction(low + high);
  } else {
    chunk.corrections[group * 2] = correction(low);
    chunk.corrections[group * 2 + 1] = correction(high);
  }
}

/// Rounds 32 activations into one group of a chunk. Each further chunk gets a digit of what the one before leaves.
template <int Digits = 1>
INGOT_INLINE void round_into(RoundedChunk* chunks, int64_t group, const float* from, const BlockInfo& format) {
  constexpr int kVectors = kGroupDepth / kWidth;
  Floats rest[kVectors];
  Floats largest{};
  INGOT_UNROLL for (int v = 0; v < kVectors; ++v) {
    rest[v] = load(from + v * kWidth);
    largest = at_least(largest, magnitude(rest[v]));
  }
  float scale = largest_lane(largest) * (1.0F / 127);
  INGOT_UNROLL for (int digit = 0; digit < Digits; ++digit) {
    const float factor = scale > 1e-37F ? 1 / scale : 0;
    int8_t* to = reinterpret_cast<int8_t*>(chunks[digit].words) + group * kGroupDepth;
    Floats halves[2] = {};
    INGOT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats steps = rounded<Rounding::nearest_even>(rest[v] * factor);
      halves[v * 2 / kVectors] += steps;
      store(to + v * kWidth, convert<int8_t, int32_t>(convert<int32_t, float>(steps)));
      rest[v] = multiply_add(steps, -scale, rest[v]);
    }
    if (format.group == kGroupDepth) {
      finish_group(chunks[digit], group, scale, sum_of_lanes(halves[0] + halves[1]), 0, format);
    } else {
      finish_group(chunks[digit], group, scale, sum_of_lanes(halves[0]), sum_of_lanes(halves[1]), format);
    }
    scale *= 1.0F / 254;  // at most half a step is left
  }
}

INGOT_INLINE void round_rows(const RoundRowsParams<int64_t>& p, Operands at, Work& work) {
  for (int64_t row; work.next(row);) {
    for (int64_t k = 0; k < p.depth; k += kGroupDepth) {
      round_into(as<RoundedChunk>(at[0]) + k / kChunkDepth * p.rows + row, k % kChunkDepth / kGroupDepth,
                 as<float>(at[1]) + row * p.depth + k, kBlockFormats[p.format]);
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA
