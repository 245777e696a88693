#include "backends/cpu/kernels/multiply.h"

#include "backends/cpu/kernels/multiply_tiles.h"

namespace ingot::cpu::INGOT_ISA {

void multiply(const Block& block) {
  // With two vectors, one or two rows have too few sums to hide the latency of each.
  if constexpr (kTileVectors == 2) {
    if ((block.rows == 1 || block.rows == 2) && block.columns > 7 * kWidth && block.repeats == 1) {
      if (block.rows == 1) return multiply_tile<FloatProduct, 1, 8>(block, 0, 0, [] {});
      for (int column = 0; column < 8 * kWidth; column += 4 * kWidth)
        multiply_tile<FloatProduct, 2, 4>(block, 0, column, [] {});
      return;
    }
  }
  multiply_tiles<FloatProduct>(block);
}

}  // namespace ingot::cpu::INGOT_ISA
