#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

template <class T>
INGOT_INLINE void remember_head(const RememberParams<int64_t>& p, Operands at, int64_t head) {
  const CacheLayout<int64_t> cache = cache_of(p);
  for (int64_t token = 0; token < p.tokens; ++token) {
    char* keys = at[0] + cache.head_start(p.past + token, head);
    const int64_t place = (p.past + token) % cache.page_tokens;
    const T* key = as<T>(at[1]) + (token * p.key_heads + head) * p.depth;
    T* column = as<T>(keys) + place / kPanelColumns * p.depth * kPanelColumns + place % kPanelColumns;
    for (int64_t k = 0; k < p.depth; ++k) column[k * kPanelColumns] = key[k];

    const T* value = as<T>(at[2]) + (token * p.key_heads + head) * p.value_depth;
    for_each_vector(p.value_depth, [&](int64_t k, int64_t count) INGOT_LAMBDA {
      char* panel = keys + cache.key_bytes() + k / kPanelColumns * cache.value_panel_bytes();
      store(as<T>(panel) + place * kPanelColumns + k % kPanelColumns, load(value + k, count));
    });
  }
}

INGOT_INLINE void remember(const RememberParams<int64_t>& p, Operands at, Work& work) {
  for (int64_t head; work.next(head);)
    p.is_half != 0 ? remember_head<uint16_t>(p, at, head) : remember_head<float>(p, at, head);
}

}  // namespace ingot::cpu::INGOT_ISA
