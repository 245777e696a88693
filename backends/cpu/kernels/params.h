// The list of kernels, and what each takes. fields.h says how these structs work.
#pragma once

#include "backends/cpu/kernels/fields.h"
#include "backends/cpu/kernels/language_params.h"
#include "core/base/dtype.h"

#define INGOT_WINDOW                                                                                               \
  images, in_height, in_width, out_height, out_width, kernel_height, kernel_width, stride_y, stride_x, dilation_y, \
      dilation_x, pad_top, pad_left
// What happens to a sum before it is stored. `low` and `high` are the bits of the floats it is clamped to.
#define INGOT_FINISH has_bias, has_residual, low, high, has_program

// Tapes store a kernel's place in this list, so new ones go at the end.
#define INGOT_KERNELS(X)               \
  X(map, MapParams)                    \
  X(gemm, GemmParams)                  \
  X(pack, PackParams)                  \
  X(depthwise, DepthwiseParams)        \
  X(winograd, WinogradParams)          \
  X(pool, PoolParams)                  \
  X(reduce, ReduceParams)              \
  X(softmax, SoftmaxParams)            \
  X(normalize, NormalizeParams)        \
  X(attention, AttentionParams)        \
  X(count_up, CountUpParams)           \
  X(gather, GatherParams)              \
  X(scatter, ScatterParams)            \
  X(top_k, TopKParams)                 \
  X(suppress, SuppressParams)          \
  X(round_rows, RoundRowsParams)       \
  X(block_product, BlockProductParams) \
  X(block_gather, BlockGatherParams)   \
  X(rope, RopeParams)                  \
  X(remember, RememberParams)          \
  X(cached_attention, CachedAttentionParams)

namespace ingot::cpu {

enum class Kernel : uint8_t {
#define X(name, Params) name,
  INGOT_KERNELS(X)
#undef X
};

#define X(name, Params) #name,
inline constexpr const char* kKernelNames[] = {INGOT_KERNELS(X)};
#undef X
inline constexpr int kKernelCount = sizeof kKernelNames / sizeof kKernelNames[0];

/// An elementwise program and nothing else.
template <class I>
struct MapParams {
  INGOT_FIELDS(outer, rows, columns, block_rows, block_columns, steps)
  I work() const { return outer * ceil_div(rows, block_rows) * ceil_div(columns, block_columns); }
  I cost() const { return ceil_div(outer * rows * columns * steps, 8); }
  std::array<I, 0> footprint() const { return {}; }
  std::array<I, 3> space() const { return {outer, rows, columns}; }
};

/// Convolution as a matrix product whose rows are found through pointers; a plain product is the case of
/// one tap. Each batch and group has its own weights. `element_size` is 4 for f32, 2 for bf16, and 1 for u8 × i8.
/// A tap's `depth` may run on over `extra_pixels` neighbours.
/// Operands: result, input, packed weights, bias, residual.
template <class I>
struct GemmParams {
  INGOT_FIELDS(INGOT_WINDOW, INGOT_FINISH, element_size, batches, groups, depth, columns, pixel_stride, batch_stride,
               pad_value, extra_pixels, block_rows, columns_first)
  I rows() const { return images * out_height * out_width; }
  I taps() const { return kernel_height * kernel_width; }
  I tap_steps() const { return ceil_div(depth * element_size, 4); }
  I weight_bytes() const { return packed_bytes(taps() * tap_steps(), columns); }
  I sums_bytes() const { return block_rows * kBlockColumns * 4; }
  I pointer_bytes() const { return round_up(block_rows * taps() * 8, kCacheLine); }
  I work() const { return batches * groups * ceil_div(rows(), block_rows) * ceil_div(columns, kBlockColumns); }
  I cost() const { return ceil_div(batches * groups * (rows() + 8) * weight_bytes(), 128); }
  I scratch() const { return sums_bytes() + pointer_bytes() + tap_steps() * 4; }
  std::array<I, 5> footprint() const {
    const I result = batches * rows() * groups * columns * 4;
    const I last_pixel =
        (batches - 1) * batch_stride + (images * in_height * in_width - 1 - extra_pixels) * pixel_stride;
    return {has_program == 0 ? result : 0, (last_pixel + (groups - 1) * depth) * element_size + tap_steps() * 4,
            batches * groups * weight_bytes(), has_bias * groups * columns * 4, has_residual * result};
  }
  std::array<I, 3> space() const { return {1, batches * rows(), groups * columns}; }
};

/// Lays a matrix out in panels for gemm. Operands: result, matrices.
template <class I>
struct PackParams {
  INGOT_FIELDS(element_size, batches, taps, depth, columns, batch_stride, depth_stride, column_stride)
  I steps() const { return taps * ceil_div(depth * element_size, 4); }
  I work() const { return batches * ceil_div(columns, kPanelColumns); }
  I cost() const { return batches * taps * depth * columns; }
  std::array<I, 2> footprint() const {
    const I last = (batches - 1) * batch_stride + (taps * depth - 1) * depth_stride + (columns - 1) * column_stride;
    return {batches * packed_bytes(steps(), columns), min(taps * depth, 1) * (last + 1) * element_size};
  }
};

/// One filter for each channel. Weights are [taps, channels] of f32 or i32. Operands as for gemm.
template <class I>
struct DepthwiseParams {
  INGOT_FIELDS(INGOT_WINDOW, INGOT_FINISH, element_size, channels, pad_value)
  I rows() const { return images * out_height * out_width; }
  I sums_bytes() const { return round_up(kDepthwisePixels * channels * 4, kCacheLine); }
  I pointer_bytes() const { return round_up(kernel_height * (kernel_width + 2) * kDepthwisePixels * 8, kCacheLine); }
  I work() const { return images * out_height; }
  I cost() const { return ceil_div(rows() * channels * kernel_height * kernel_width, 16); }
  I scratch() const { return sums_bytes() + pointer_bytes() + channels * 4; }
  std::array<I, 5> footprint() const {
    const I result = rows() * channels * 4;
    return {has_program == 0 ? result : 0, images * in_height * in_width * channels * element_size,
            kernel_height * kernel_width * channels * 4, has_bias * channels * 4, has_residual * result};
  }
  std::array<I, 3> space() const { return {1, rows(), channels}; }
};

/// A 3×3 convolution of stride 1 by Winograd's F(tile, 3), for a tile of 2 or 4. Weights are packed for each
/// block of columns, then each point of the transform. Operands as for gemm.
template <class I>
struct WinogradParams {
  INGOT_FIELDS(INGOT_WINDOW, INGOT_FINISH, tile, depth, columns, block_tiles)
  I rows() const { return images * out_height * out_width; }
  I points() const { return (tile + 2) * (tile + 2); }
  I tiles() const { return images * ceil_div(out_height, tile) * ceil_div(out_width, tile); }
  // The extra cache line keeps the points from sharing one cache set.
  I input_point_bytes() const { return block_tiles * round_up(depth, kPanelColumns) * 4 + kCacheLine; }
  I sums_point_bytes() const { return block_tiles * kBlockColumns * 4 + kCacheLine; }
  I work() const { return ceil_div(tiles(), block_tiles) * ceil_div(columns, kBlockColumns); }
  I cost() const { return ceil_div(tiles() * points() * depth * columns, 32); }
  I scratch() const { return points() * (input_point_bytes() + sums_point_bytes()); }
  std::array<I, 5> footprint() const {
    const I result = rows() * columns * 4;
    return {has_program == 0 ? result : 0, images * in_height * in_width * depth * 4,
            points() * packed_bytes(depth, columns), has_bias * columns * 4, has_residual * result};
  }
  std::array<I, 3> space() const { return {1, rows(), columns}; }
};

/// `element_size` is 4 for f32, and 1 for the maximum of u8. Operands: result, input.
template <class I>
struct PoolParams {
  INGOT_FIELDS(INGOT_WINDOW, element_size, channels, average)
  I work() const { return images * out_height; }
  I cost() const { return ceil_div(work() * out_width * channels * kernel_height * kernel_width, 8); }
  std::array<I, 2> footprint() const {
    return {work() * out_width * channels * element_size, images * in_height * in_width * channels * element_size};
  }
};

template <class I>
int64_t element_bytes(const I& dtype) {
  for (int known = 0; known < kDTypeCount; ++known) {
    if (dtype == known) return size_of(static_cast<DType>(known));
  }
  return 8;
}

/// Folds the middle axis of [outer, length, inner] with an Opcode. `running` keeps every partial result.
/// Operands: result, input.
template <class I>
struct ReduceParams {
  INGOT_FIELDS(dtype, opcode, outer, length, inner, mean, running)
  I work() const { return outer * ceil_div(inner, kBlockColumns); }
  I cost() const { return ceil_div(outer * length * inner, 8); }
  std::array<I, 2> footprint() const {
    const I line = outer * inner * element_bytes(dtype);
    return {running == 0 ? line : line * length, line * length};
  }
};

/// Operands: result, input.
template <class I>
struct SoftmaxParams {
  INGOT_FIELDS(rows, length)
  I work() const { return rows; }
  I cost() const { return rows * length; }
  std::array<I, 2> footprint() const { return {rows * length * 4, rows * length * 4}; }
};

/// Layer norm if `centred`, else RMS norm. `epsilon` is a float's bits. Operands: result, input, scale, bias.
template <class I>
struct NormalizeParams {
  INGOT_FIELDS(rows, length, epsilon, centred)
  I work() const { return rows; }
  I cost() const { return ceil_div(rows * length, 3); }
  std::array<I, 4> footprint() const {
    return {rows * length * 4, rows * length * 4, length * 4, centred * length * 4};
  }
};

/// `scale` is a float's bits. Operands: result as [batch, query, head, depth], queries, keys, values, mask.
template <class I>
struct AttentionParams {
  INGOT_FIELDS(batches, key_heads, group, queries, keys, depth, value_depth, scale, has_mask, zero_masked_rows, q_batch,
               q_head, q_row, k_batch, k_head, k_row, k_column, v_batch, v_head, v_row, v_column, mask_batch, mask_head,
               mask_row)
  I heads() const { return key_heads * group; }
  I work() const { return batches * heads() * ceil_div(queries, kAttentionRows); }
  I cost() const { return ceil_div(batches * heads() * (queries + 16) * keys * (depth + value_depth + 32), 32); }
  I scratch() const {
    return packed_bytes(depth, keys) + packed_bytes(keys, value_depth) + packed_bytes<I>(kAttentionRows, keys);
  }
  std::array<I, 5> footprint() const {
    const auto start = [&](const I& batch, const I& head_count, const I& head) {
      return (batches - 1) * batch + (head_count - 1) * head;
    };
    const I any = min(keys, 1) * 4;
    return {batches * queries * heads() * value_depth * 4,
            (start(q_batch, heads(), q_head) + (queries - 1) * q_row + depth) * any * min(depth, 1),
            (start(k_batch, key_heads, k_head) + (keys - 1) * k_row + (depth - 1) * k_column + 1) * any * min(depth, 1),
            (start(v_batch, key_heads, v_head) + (keys - 1) * v_row + (value_depth - 1) * v_column + 1) * any *
                min(value_depth, 1),
            (start(mask_batch, heads(), mask_head) + (queries - 1) * mask_row + keys) * any * has_mask};
  }
};

/// Writes `count` consecutive i64 from `plus - minus` on. Operand: result.
template <class I>
struct CountUpParams {
  INGOT_FIELDS(plus, minus, count)
  I work() const { return 1; }
  I cost() const { return count; }
  std::array<I, 1> footprint() const { return {count * 8}; }
};

/// Operands: result, table as [outer, extent, row], i64 indices.
template <class I>
struct GatherParams {
  INGOT_FIELDS(outer, extent, count, row_bytes, block)
  I work() const { return outer * ceil_div(count, block); }
  I cost() const { return outer * count * ceil_div(row_bytes, 16); }
  std::array<I, 3> footprint() const { return {outer * count * row_bytes, outer * extent * row_bytes, count * 8}; }
};

/// Replaces rows of the result, or joins them with `opcode`. Operands: result, i64 indices, updates.
template <class I>
struct ScatterParams {
  INGOT_FIELDS(dtype, joins, opcode, extent, count, length)
  I work() const { return 1; }
  I cost() const { return count * length; }
  std::array<I, 3> footprint() const {
    return {extent * length * element_bytes(dtype), count * 8, count * length * element_bytes(dtype)};
  }
};

/// Operands: i64 indices, input.
template <class I>
struct TopKParams {
  INGOT_FIELDS(dtype, rows, length, k, largest)
  I work() const { return rows; }
  I cost() const { return rows * (length * 4 + k * 64); }
  I scratch() const { return length * 8; }
  std::array<I, 2> footprint() const { return {rows * k * 8, rows * length * element_bytes(dtype)}; }
};

/// Operands: result, then those of the IR's `suppress`.
template <class I>
struct SuppressParams {
  INGOT_FIELDS(groups, boxes)
  I work() const { return groups; }
  I cost() const { return groups * boxes * 256; }
  I scratch() const { return boxes * 8; }
  std::array<I, 5> footprint() const { return {groups * boxes, groups * boxes * 16, groups * boxes, 4, 8}; }
};

template <template <class> class Params>
inline constexpr Kernel kKernelOf = {};
#define X(name, Params) \
  template <>           \
  inline constexpr Kernel kKernelOf<Params> = Kernel::name;
INGOT_KERNELS(X)
#undef X

}  // namespace ingot::cpu
