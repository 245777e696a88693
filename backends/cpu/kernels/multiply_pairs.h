// Products by the method of balance.h.
#pragma once

#include "backends/cpu/kernels/product_block.h"

namespace ingot::cpu::INGOT_ISA {

/// AMD's CPUs have adders beside their multipliers.
INGOT_INLINE bool gains_from_pairs() {
#if INGOT_WIDTH > 4
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

/// A block's rows, balanced and with their taps end to end. There is room for kPairedRows more.
struct PreparedRows {
  char* first;
  int64_t stride;
  bool are_all_balanced = false;
};

#if INGOT_WIDTH > 4
void prepare_rows(const Block& block, PreparedRows& rows);
/// The block has over 32 columns, and `scales`. `sums` has room for its partial sums.
void multiply_in_pairs(const Block& block, PreparedRows rows, const float* column_terms, char* sums);
#endif

}  // namespace ingot::cpu::INGOT_ISA
