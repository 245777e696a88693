// The inner loops of every matrix product. They do not depend on the model, so they are built once.
#pragma once

#include "backends/cpu/kernels/product_block.h"

namespace ingot::cpu::INGOT_ISA {

/// For f32.
void multiply(const Block& block);

/// Runs a block that has any number of columns.
INGOT_INLINE void multiply_across(const Block& whole) {
  for (int64_t column = 0; column < whole.columns; column += kBlockColumns) {
    Block block = whole;
    block.columns = min(kBlockColumns, whole.columns - column);
    block.weights += column / kPanelColumns * whole.panel_stride;
    block.result += column * 4;
    if (whole.residual != nullptr) block.residual += column * 4;
    multiply(block);
  }
}

}  // namespace ingot::cpu::INGOT_ISA
