#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

INGOT_INLINE void rope(const RopeParams<int64_t>& p, Operands at, Work& work) {
  for (int64_t token; work.next(token);) {
    for (int64_t head = token * p.heads; head < (token + 1) * p.heads; ++head) {
      const float* x = as<float>(at[1]) + head * (2 * p.half + p.rest);
      float* result = as<float>(at[0]) + head * (2 * p.half + p.rest);
      for_each_vector(p.half, [&](int64_t i, int64_t count) INGOT_LAMBDA {
        const Floats cosine = load(as<float>(at[2]) + token * p.half + i, count);
        const Floats sine = load(as<float>(at[3]) + token * p.half + i, count);
        const Floats first = load(x + i, count);
        const Floats second = load(x + p.half + i, count);
        store(result + i, first * cosine - second * sine, count);
        store(result + p.half + i, second * cosine + first * sine, count);
      });
      for_each_vector(p.rest, [&](int64_t i, int64_t count) INGOT_LAMBDA {
        store(result + 2 * p.half + i, load(x + 2 * p.half + i, count), count);
      });
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA
