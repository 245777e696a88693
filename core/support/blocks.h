// Decodes GGUF's block formats for weights.
#pragma once

#include <string_view>

#include "core/base/block_format.h"
#include "core/base/tensor.h"

namespace ingot {

/// A block of an integer format with its bit fields taken apart.
struct BlockParts {
  uint8_t codes[kLongestBlock];
  uint16_t scale, minimum;  // f16 or bf16
  /// For each group of a two-level format, what `scale` and `minimum` are multiplied by.
  int8_t scales[16], minima[16];
  /// In place of those, where the format has zero points.
  float wide_scale;
  uint8_t zero_point;
};

void split_block(BlockFormat format, const uint8_t* block, BlockParts& parts);
void decode_blocks(BlockFormat format, const uint8_t* blocks, int64_t weights, float* to);
/// u8[rows, bytes] as f32[rows, weights].
Tensor decode_matrix(BlockFormat format, const Tensor& blocks);

BlockFormat block_format_named(std::string_view name);
/// How many weights that many bytes hold. Refuses part of a block.
int64_t weights_in(BlockFormat format, int64_t bytes);

}  // namespace ingot
