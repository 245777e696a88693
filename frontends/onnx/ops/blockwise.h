// Keeps weights that are quantized in blocks packed, whichever operator they come from.
#pragma once

#include "core/ops/ops.h"

namespace ingot::onnx_import {

/// A constant matrix whose weight k of a column is scale × (code − zero point), with one of each for a block of k.
struct BlockwiseMatrix {
  int64_t depth, columns, block, bits;
  /// Codes and zero points count up from 0.
  struct Contents {
    std::function<int(int64_t column, int64_t k)> code;
    std::function<float(int64_t column, int64_t block)> scale;
    std::function<int(int64_t column, int64_t block)> zero_point;
  };
  std::function<Contents()> load;
};

/// x[..., depth] times the matrix. Empty where no packed format can hold it.
Val packed_product(Val x, const BlockwiseMatrix& matrix, bool is_exact);

/// The operands of a DequantizeLinear whose blocks lie along `axis`. Nothing unless they make such a matrix.
std::optional<BlockwiseMatrix> dequantized_matrix(Val codes, Val scales, Val zero_points, int64_t axis, int64_t block);

}  // namespace ingot::onnx_import
