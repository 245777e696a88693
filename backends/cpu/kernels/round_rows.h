#pragma once

#include "backends/cpu/kernels/math.h"

namespace ingot::cpu::INGOT_ISA {

/// Rounds 32 activations, and returns the sums of the integers in each half.
INGOT_INLINE std::array<float, 2> round_group(const float* from, int8_t* to, float& scale) {
  constexpr int kVectors = kGroupDepth / kWidth;
  Floats largest{};
  INGOT_UNROLL for (int v = 0; v < kVectors; ++v) largest = at_least(largest, magnitude(load(from + v * kWidth)));
  scale = largest_lane(largest) * (1.0F / 127);
  const float factor = scale > 1e-37F ? 1 / scale : 0;
  Floats halves[2] = {};
  INGOT_UNROLL for (int v = 0; v < kVectors; ++v) {
    const Floats steps = rounded<Rounding::nearest_even>(load(from + v * kWidth) * factor);
    halves[v * 2 / kVectors] += steps;
    store(to + v * kWidth, convert<int8_t, int32_t>(convert<int32_t, float>(steps)));
  }
  return {sum_of_lanes(halves[0]), sum_of_lanes(halves[1])};
}

/// Fills one group of a chunk, for products with weights of this format.
INGOT_INLINE void round_into(RoundedChunk& chunk, int64_t group, const float* from, const BlockInfo& format) {
  float& scale = chunk.scales[group];
  const auto [low, high] = round_group(from, reinterpret_cast<int8_t*>(chunk.words) + group * kGroupDepth, scale);
  // Integers cannot carry a NaN or an infinity, so the scale does.
  const bool is_number = low + high == low + high;
  if (!is_number) scale = low + high;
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

INGOT_INLINE void round_rows(const RoundRowsParams<int64_t>& p, Operands at, Work& work) {
  for (int64_t row; work.next(row);) {
    for (int64_t k = 0; k < p.depth; k += kGroupDepth) {
      round_into(as<RoundedChunk>(at[0])[k / kChunkDepth * p.rows + row], k % kChunkDepth / kGroupDepth,
                 as<float>(at[1]) + row * p.depth + k, kBlockFormats[p.format]);
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA
