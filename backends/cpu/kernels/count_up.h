#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

INGOT_INLINE void count_up(const CountUpParams<int64_t>& p, Operands at, Work& work) {
  for (int64_t item; work.next(item);) {
    for (int64_t i = 0; i < p.count; ++i) as<uint64_t>(at[0])[i] = static_cast<uint64_t>(p.plus) - p.minus + i;
  }
}

}  // namespace ingot::cpu::INGOT_ISA
