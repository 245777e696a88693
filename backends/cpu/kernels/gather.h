#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

/// Counts a negative index from the end. Reports one that is out of range, and returns false.
INGOT_INLINE bool resolve_index(int64_t& index, int64_t extent, Work& work) {
  if (index < 0) index += extent;
  if (index >= 0 && index < extent) return true;
  work.bad_index = true;
  return false;
}

INGOT_INLINE void gather_rows(const GatherParams<int64_t>& p, Operands at, Work& work, int64_t row_bytes) {
  const int64_t blocks = ceil_div(p.count, p.block);
  for (int64_t item; work.next(item);) {
    const char* table = at[1] + item / blocks * p.extent * row_bytes;
    char* result = at[0] + item / blocks * p.count * row_bytes;
    for (int64_t k = item % blocks * p.block, end = min(k + p.block, p.count); k < end; ++k) {
      int64_t index = as<int64_t>(at[2])[k];
      // In a damaged tape the two may overlap.
      if (resolve_index(index, p.extent, work))
        __builtin_memmove(result + k * row_bytes, table + index * row_bytes, row_bytes);
    }
  }
}

INGOT_INLINE void gather(const GatherParams<int64_t>& p, Operands at, Work& work) {
  // A known size turns the copy into one move.
  if (p.row_bytes == 1) return gather_rows(p, at, work, 1);
  if (p.row_bytes == 4) return gather_rows(p, at, work, 4);
  gather_rows(p, at, work, p.row_bytes);
}

}  // namespace ingot::cpu::INGOT_ISA
