#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

INGOT_INLINE void remember(const RememberParams<int64_t>& p, Operands at, Work& work) {
  const CacheLayout<int64_t> cache = p.cache();
  for (int64_t head; work.next(head);) {
    char* keys = at[0] + head * cache.head_bytes();
    for (int64_t token = 0; token < p.tokens; ++token) {
      const int64_t place = p.past + token;
      const float* key = as<float>(at[1]) + (token * p.key_heads + head) * p.depth;
      float* column = as<float>(keys + place / kPanelColumns * p.depth * kCacheLine) + place % kPanelColumns;
      for (int64_t k = 0; k < p.depth; ++k) column[k * kPanelColumns] = key[k];

      const float* value = as<float>(at[2]) + (token * p.key_heads + head) * p.value_depth;
      for_each_vector(p.value_depth, [&](int64_t k, int64_t count) INGOT_LAMBDA {
        char* step = keys + cache.key_bytes() + k / kPanelColumns * cache.value_panel_bytes() + place * kCacheLine;
        store(as<float>(step) + k % kPanelColumns, load(value + k, count));
      });
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA
