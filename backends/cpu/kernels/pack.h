#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

template <class T>
INGOT_INLINE void pack_elements(const PackParams<int64_t>& p, const T* matrix, int64_t columns, T* to) {
  constexpr int64_t kPerStep = 4 / sizeof(T);
  if (columns < kPanelColumns || p.depth % kPerStep != 0) __builtin_memset(to, 0, p.steps() * kCacheLine);
  for (int64_t tap = 0; tap < p.taps; ++tap, to += round_up(p.depth, kPerStep) * kPanelColumns) {
    for (int64_t k = 0; k < p.depth; ++k) {
      const T* from = matrix + (tap * p.depth + k) * p.depth_stride;
      T* step = to + k / kPerStep * kPerStep * kPanelColumns + k % kPerStep;
      if (kPerStep == 1 && p.column_stride == 1 && columns == kPanelColumns) {
        __builtin_memmove(step, from, kCacheLine);
      } else {
        for (int64_t column = 0; column < columns; ++column) step[column * kPerStep] = from[column * p.column_stride];
      }
    }
  }
}

/// Writes one panel, counted across the batches.
INGOT_INLINE void pack_panel(const PackParams<int64_t>& p, const char* matrices, int64_t index, char* to) {
  const int64_t panels = ceil_div(p.columns, kPanelColumns);
  const int64_t column = index % panels * kPanelColumns;
  const int64_t columns = min(kPanelColumns, p.columns - column);
  const char* first = matrices + (index / panels * p.batch_stride + column * p.column_stride) * p.element_size;
  if (p.element_size == 1) return pack_elements(p, first, columns, to);
  if (p.element_size == 2) return pack_elements(p, as<uint16_t>(first), columns, as<uint16_t>(to));
  pack_elements(p, as<float>(first), columns, as<float>(to));
}

INGOT_INLINE void pack(const PackParams<int64_t>& p, Operands at, Work& work) {
  for (int64_t item; work.next(item);) pack_panel(p, at[1], item, at[0] + item * p.steps() * kCacheLine);
}

}  // namespace ingot::cpu::INGOT_ISA
