// Native code builds the tiles of a shallow product into its kernel, where all sizes and choices are constants.
#pragma once

#include "backends/cpu/kernels/multiply_tiles.h"

namespace ingot::cpu::INGOT_ISA {

/// For blocks of `Panels` panels. Other blocks, and the rows that fill no tile, go to the shared code.
template <class Product, int Panels>
struct ShallowProduct {
  static constexpr int kColumns = Panels * kPanelColumns;
  static constexpr int kVectors = min(kTileVectors, kColumns / kWidth);
  static constexpr int kRows = tile_rows<Product>(kVectors);

  INGOT_INLINE void operator()(const Block& block) const {
    int64_t row = 0;
    // With narrower vectors the shared code is as fast, or faster.
    if constexpr (kWidth > 8) {
      const bool fits = round_up(block.columns, kWidth) == kColumns && Product::is_available();
      for (; fits && row + kRows <= block.rows; row += kRows) {
        for (int64_t column = 0; column < kColumns; column += kVectors * kWidth)
          multiply_tile<Product, kRows, kVectors>(block, row, column, [] {});
      }
    }
    if (row == block.rows) return;
    // A copy, since the compiler would forget the constants of a block that other code can see.
    Block rest = block;
    rest.rows -= row;
    if (block.pointers != nullptr) rest.pointers += row;
    if (block.input != nullptr) rest.input += row * block.input_stride;
    if (block.residual != nullptr) rest.residual += row * block.result_stride;
    rest.result += row * block.result_stride;
    Product::kAnyBlock(rest);
  }
};

}  // namespace ingot::cpu::INGOT_ISA
