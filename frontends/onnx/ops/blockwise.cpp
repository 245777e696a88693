#include "frontends/onnx/ops/blockwise.h"

#include <cstring>

#include "core/base/minifloat.h"
#include "core/ops/language.h"

namespace ingot::onnx_import {
namespace {

constexpr int64_t kRowMultiple = 32;

/// Q4_0 is a seventh smaller, but has no zero points, and only f16 for its scales.
bool fits_q4_0(const BlockwiseMatrix& matrix) {
  const BlockwiseMatrix::Contents contents = matrix.load();
  for (int64_t column = 0; column < matrix.columns; ++column) {
    for (int64_t block = 0; block * matrix.block < matrix.depth; ++block) {
      const float scale = contents.scale(column, block);
      if (contents.zero_point(column, block) != 8 ||
          decode_minifloat(DType::f16, encode_minifloat(DType::f16, scale)) != scale)
        return false;
    }
  }
  return true;
}

Tensor blocks_of(const BlockwiseMatrix& matrix, BlockFormat format, const Ints& shape) {
  const BlockwiseMatrix::Contents contents = matrix.load();
  const BlockInfo& kind = info(format);
  Tensor blocks(DType::u8, shape);
  auto* next = blocks.mutable_data<uint8_t>();
  for (int64_t column = 0; column < matrix.columns; ++column) {
    for (int64_t first = 0; first < shape[1] / kind.bytes * kind.length; first += kind.length, next += kind.bytes) {
      if (first >= matrix.depth) continue;
      const float scale = contents.scale(column, first / matrix.block);
      const int zero_point = contents.zero_point(column, first / matrix.block);
      const auto code = [&](int i) { return first + i < matrix.depth ? contents.code(column, first + i) : zero_point; };
      if (format == BlockFormat::q4_0) {
        const auto half = static_cast<uint16_t>(encode_minifloat(DType::f16, scale));
        std::memcpy(next, &half, sizeof half);
        for (int i = 0; i < 16; ++i) next[2 + i] = code(i) | code(16 + i) << 4;
        continue;
      }
      std::memcpy(next, &scale, sizeof scale);
      next[4] = zero_point;
      for (int i = 0; i < kind.length; ++i) next[5 + i * kind.bits / 8] |= code(i) << i * kind.bits % 8;
    }
  }
  return blocks;
}

}  // namespace

Val packed_product(Val x, const BlockwiseMatrix& matrix, bool is_exact) {
  const bool is_coarse = matrix.block % 32 == 0;
  if (x.rank() == 0 || x.dim(-1) != matrix.depth || matrix.depth == 0 || matrix.columns == 0 ||
      x.dtype() == DType::f64 || (!is_coarse && (matrix.block % 16 != 0 || matrix.bits > 4)))
    return {};
  const BlockFormat format = matrix.bits > 4     ? BlockFormat::n8
                             : !is_coarse        ? BlockFormat::n4_16
                             : fits_q4_0(matrix) ? BlockFormat::q4_0
                                                 : BlockFormat::n4;
  const int64_t depth = round_up(Dim(matrix.depth), kRowMultiple).value();
  const Ints shape{matrix.columns, depth / info(format).length * info(format).bytes};
  const Val blocks = x.builder().constant(std::make_shared<Binding>(
      Binding{{DType::u8, to_shape(shape)}, [=] { return blocks_of(matrix, format, shape); }, 1}));
  Val rows = reshape(cast(x, DType::f32), {product(x.shape(), 0, x.rank() - 1), matrix.depth});
  if (depth > matrix.depth) rows = pad_axis(rows, 1, 0, depth - matrix.depth);
  Shape result = x.shape();
  result.back() = matrix.columns;
  return cast(reshape(block_matmul(rows, blocks, format, is_exact), result), x.dtype());
}

std::optional<BlockwiseMatrix> dequantized_matrix(Val codes, Val scales, Val zero_points, int64_t axis, int64_t block) {
  const int64_t lowest = is_integer(codes.dtype()) ? lowest_integer(codes.dtype()) : 0;
  const int64_t levels =
      is_integer(codes.dtype()) && size_of(codes.dtype()) == 1 ? highest_integer(codes.dtype()) - lowest + 1 : 0;
  if (levels < 4 || block < 1 || codes.rank() != 2 || !codes.binding() || !scales.binding() ||
      !is_float(scales.dtype()) || (zero_points && (!zero_points.binding() || zero_points.shape() != scales.shape())))
    return std::nullopt;
  axis = normalize_axis(axis, 2);
  Shape of_blocks = codes.shape();
  of_blocks[axis] = ceil_div(of_blocks[axis], block);
  if (scales.shape() != of_blocks) return std::nullopt;
  const auto load = [axis, lowest, codes = codes.binding(), scales = scales.binding(),
                     zeros = zero_points ? zero_points.binding() : nullptr] {
    const auto place = [axis](const Tensor& all, int64_t column, int64_t k) {
      return axis == 0 ? k * all.shape()[1] + column : column * all.shape()[1] + k;
    };
    const auto counted = [=](const Tensor& all) {
      return [=](int64_t column, int64_t k) {
        return static_cast<int>((all.count() > 0 ? all.integer(place(all, column, k)) : 0) - lowest);
      };
    };
    return BlockwiseMatrix::Contents{counted(codes->load()),
                                     [=, all = scales->load()](int64_t column, int64_t at) {
                                       return static_cast<float>(all.real(place(all, column, at)));
                                     },
                                     counted(zeros ? zeros->load() : Tensor(DType::u8, {0}))};
  };
  return BlockwiseMatrix{codes.dim(axis).value(), codes.dim(1 - axis).value(), block, levels > 16 ? 8 : 4, load};
}

}  // namespace ingot::onnx_import
