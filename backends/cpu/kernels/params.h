// What each kernel takes. fields.h says how these structs work.
#pragma once

#include "backends/cpu/kernels/fields.h"
#include "backends/cpu/kernels/language_params.h"
#include "backends/cpu/kernels/tree_params.h"
#include "core/base/dtype.h"

// The fields of a window that slides over channels-last images. By default it is one pixel, and moves by one.
// Where a kernel has a `pixel_gap`, that many elements lie unread between two pixels of its input.
#define INGOT_WINDOW                                                                                                   \
  images, in_height, in_width, out_height, out_width, kernel_height = 1, kernel_width = 1, stride_y = 1, stride_x = 1, \
                                                      dilation_y = 1, dilation_x = 1, pad_top, pad_left
// The fields that say what happens to a sum before it is stored. It is clamped between the floats whose bits are `low`
// and `high`, which by default are the infinities.
#define INGOT_FINISH has_bias, has_residual, low = 0xFF800000, high = 0x7F800000, has_program

// With `requantizes`, an i32 sum times its column's scale, plus its shift, is what is clamped. That is rounded, and
// stored as a u8 with `zero_point` added.
#define INGOT_REQUANTIZE requantizes, has_shifts, zero_point

namespace ingot::cpu {

/// Whether a window moves, and its coordinates are too small to overflow.
template <class Params>
constexpr bool has_valid_window(const Params& p) {
  constexpr int64_t kStepLimit = int64_t{1} << 31;
  constexpr int64_t kReachLimit = int64_t{1} << 46;
  for (const int64_t step : {p.kernel_height, p.kernel_width, p.stride_y, p.stride_x, p.dilation_y, p.dilation_x}) {
    if (step == 0 || step >= kStepLimit) return false;
  }
  return max(p.pad_top, p.pad_left) < kReachLimit && p.out_height <= kReachLimit / p.stride_y &&
         p.out_width <= kReachLimit / p.stride_x &&
         p.pad_top + p.pad_left + p.out_height * p.stride_y + p.out_width * p.stride_x < kReachLimit;
}

/// A program adds its own residual.
template <class Params>
constexpr bool has_valid_finish(const Params& p) {
  return p.has_program == 0 || p.has_residual == 0;
}

template <class Params>
constexpr bool has_valid_requantization(const Params& p) {
  return p.requantizes == 0 || (p.element_size == 1 && p.has_program == 0 && p.has_residual == 0);
}

/// An elementwise program and nothing else.
template <class I>
struct MapParams {
  INGOT_FIELDS(outer, rows, columns, block_rows, block_columns, steps)
  I work() const { return outer * ceil_div(rows, block_rows) * ceil_div(columns, block_columns); }
  I cost() const { return ceil_div(outer * rows * columns * steps, 8); }
  std::array<I, 0> footprint() const { return {}; }
  std::array<I, 3> space() const { return {outer, rows, columns}; }
  bool is_valid() const { return block_rows > 0; }
};

/// Convolution as an indirect matrix product: for each output pixel and each tap (a position in the window), a pointer
/// finds `depth` inputs. A plain product has one tap. Each batch and group has its own weights. `element_size` is 4 for
/// f32, 2 for bf16, and 1 for u8 × i8. Where channels are few, one tap also covers the next `extra_pixels` pixels.
/// If `is_balanced`, the f32 weights and `scales` are as balance.h describes. With `backwards`, each thread takes its
/// items in reverse.
template <class I>
struct GemmParams {
  INGOT_FIELDS(INGOT_WINDOW, INGOT_FINISH, INGOT_REQUANTIZE, element_size, batches = 1, groups = 1, depth, columns,
               pixel_stride, batch_stride, pad_value, extra_pixels, block_rows, columns_first, is_balanced, backwards)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}, {"weights", Layout::panels}, {"bias"}, {"residual"},
                                          {"scales"}, {"shifts"}};
  I rows() const { return images * out_height * out_width; }
  I taps() const { return kernel_height * kernel_width; }
  I tap_steps() const { return ceil_div(depth * element_size, 4); }
  I weight_bytes() const { return packed_bytes(taps() * tap_steps(), columns); }
  I sums_bytes() const { return block_rows * kBlockColumns * 4; }
  I pointer_bytes() const { return round_up(block_rows * taps() * 8, kCacheLine); }
  I work() const { return batches * groups * ceil_div(rows(), block_rows) * ceil_div(columns, kBlockColumns); }
  I cost() const { return ceil_div(batches * groups * (rows() + 8) * weight_bytes(), 128); }
  I most_parts() const { return ceil_div(min(block_rows, rows()), 2 * kMaxTileRows); }
  I padding_bytes() const { return round_up(tap_steps() * 4, kCacheLine); }
  I prepared_row_bytes() const { return round_up(taps() * depth, kPairedGroup) * 4 + kCacheLine; }
  I scratch() const {
    return sums_bytes() + pointer_bytes() + padding_bytes() +
           min(is_balanced, 1) * (block_rows + kPairedRows) * prepared_row_bytes();
  }
  std::array<I, 7> footprint() const {
    const I result = batches * rows() * groups * columns * (requantizes == 0 ? 4 : 1);
    const I row = groups * columns * 4;
    const I last_pixel =
        (batches - 1) * batch_stride + (images * in_height * in_width - 1 - extra_pixels) * pixel_stride;
    return {has_program == 0 ? result : 0,
            (last_pixel + (groups - 1) * depth) * element_size + tap_steps() * 4,
            batches * groups * weight_bytes(),
            has_bias * row,
            has_residual * result,
            is_balanced == 0 ? requantizes * row : row * 2 + 4,
            has_shifts * row};
  }
  std::array<I, 3> space() const { return {1, batches * rows(), groups * columns}; }
  bool is_valid() const {
    return has_valid_window(*this) && has_valid_finish(*this) && has_valid_requantization(*this) && block_rows > 0 &&
           (is_balanced == 0 || (element_size == 4 && batches == 1 && groups == 1)) &&
           (element_size == 1 || element_size == 2 || element_size == 4);
  }
};

/// Lays a matrix out in panels for gemm.
template <class I>
struct PackParams {
  INGOT_FIELDS(element_size, batches = 1, taps = 1, depth, columns, batch_stride, depth_stride, column_stride)
  static constexpr Operand kOperands[] = {{"result"}, {"matrices"}};
  I steps() const { return taps * ceil_div(depth * element_size, 4); }
  I work() const { return batches * ceil_div(columns, kPanelColumns); }
  I cost() const { return batches * taps * depth * columns; }
  std::array<I, 2> footprint() const {
    const I last = (batches - 1) * batch_stride + (taps * depth - 1) * depth_stride + (columns - 1) * column_stride;
    return {batches * packed_bytes(steps(), columns), min(taps * depth, 1) * (last + 1) * element_size};
  }
  bool is_valid() const { return element_size == 1 || element_size == 2 || element_size == 4; }
};

/// One filter for each channel. In f32 it may read a whole group of 2, 4 or 8 channels, and then has that many times
/// the taps.
template <class I>
struct DepthwiseParams {
  INGOT_FIELDS(INGOT_WINDOW, INGOT_FINISH, INGOT_REQUANTIZE, element_size, channels, pad_value, group_depth = 1,
               pixel_gap)
  static constexpr Operand kOperands[] = {
      {"result"}, {"input"}, {"weights", Layout::depthwise_taps}, {"bias"}, {"residual"}, {"scales"}, {"shifts"}};
  I rows() const { return images * out_height * out_width; }
  I line_sums_bytes() const {
    return min(has_program, 1) *
           round_up((kDepthwisePixels * min(dilation_x, kMostPhases) * channels + kItemElements / 4) * 4, kCacheLine);
  }
  /// Two lines may be filtered at once.
  I sums_bytes() const { return 2 * line_sums_bytes(); }
  I pointer_bytes() const { return round_up(kernel_height * (kernel_width + 2) * kDepthwisePixels * 8, kCacheLine); }
  I work() const { return images * out_height; }
  I cost() const { return ceil_div(rows() * channels * kernel_height * kernel_width * group_depth, 16); }
  I scratch() const { return sums_bytes() + pointer_bytes() + channels * 4; }
  std::array<I, 7> footprint() const {
    const I result = rows() * channels * (requantizes == 0 ? 4 : 1);
    return {has_program == 0 ? result : 0,
            (images * in_height * in_width * (channels + pixel_gap) - pixel_gap) * element_size,
            kernel_height * kernel_width * group_depth * channels * 4,
            has_bias * channels * 4,
            has_residual * result,
            requantizes * channels * 4,
            has_shifts * channels * 4};
  }
  std::array<I, 3> space() const { return {1, rows(), channels}; }
  bool is_valid() const {
    const bool has_groups =
        (group_depth == 2 || group_depth == 4 || group_depth == 8) && element_size == 4 && channels % group_depth == 0;
    return has_valid_window(*this) && has_valid_finish(*this) && has_valid_requantization(*this) &&
           (element_size == 1 || element_size == 4) && (group_depth == 1 || has_groups);
  }
};

/// A 3×3 convolution of stride 1 by Winograd's F(tile, 3), for a tile of 2 or 4. With an `element_size` of 2, the
/// input is bf16, and so are both transforms.
template <class I>
struct WinogradParams {
  INGOT_FIELDS(INGOT_WINDOW, INGOT_FINISH, tile, depth, columns, block_tiles, pixel_gap, element_size = 4)
  static constexpr Operand kOperands[] = {
      {"result"}, {"input"}, {"weights", Layout::winograd_panels}, {"bias"}, {"residual"}};
  I rows() const { return images * out_height * out_width; }
  I points() const { return (tile + 2) * (tile + 2); }
  I tiles() const { return images * ceil_div(out_height, tile) * ceil_div(out_width, tile); }
  I steps() const { return ceil_div(depth * element_size, 4); }
  I input_row_bytes() const { return round_up(depth, kPanelColumns) * element_size; }
  // The extra cache line keeps the points from sharing one cache set.
  I input_point_bytes() const { return block_tiles * input_row_bytes() + kCacheLine; }
  I sums_row_bytes() const { return min(round_up(columns, kPanelColumns), kBlockColumns) * 4; }
  I sums_point_bytes() const { return block_tiles * sums_row_bytes() + kCacheLine; }
  I most_parts() const { return ceil_div(min(block_tiles, tiles()), kMaxTileRows); }
  I work() const { return ceil_div(tiles(), block_tiles) * ceil_div(columns, kBlockColumns); }
  I cost() const { return ceil_div(tiles() * points() * steps() * columns, 32); }
  I finished_line_bytes() const { return kFinishedTiles * tile * sums_row_bytes(); }
  I scratch() const { return points() * (input_point_bytes() + sums_point_bytes()) + tile * finished_line_bytes(); }
  std::array<I, 5> footprint() const {
    const I result = rows() * columns * 4;
    return {has_program == 0 ? result : 0,
            (images * in_height * in_width * (depth + pixel_gap) - pixel_gap) * element_size,
            points() * packed_bytes(steps(), columns), has_bias * columns * 4, has_residual * result};
  }
  std::array<I, 3> space() const { return {1, rows(), columns}; }
  bool is_valid() const {
    return has_valid_window(*this) && has_valid_finish(*this) && (tile == 2 || tile == 4) &&
           (element_size == 4 || (element_size == 2 && tile == 2)) && stride_y == 1 && stride_x == 1;
  }
};

/// `element_size` is 4 for f32, and 1 for u8, whose average is f32.
template <class I>
struct PoolParams {
  INGOT_FIELDS(INGOT_WINDOW, element_size, channels, average, pixel_gap)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}};
  I work() const { return images * out_height; }
  I result_size() const { return average == 0 ? element_size : 4; }
  I cost() const { return ceil_div(work() * out_width * channels * kernel_height * kernel_width, 8); }
  std::array<I, 2> footprint() const {
    return {work() * out_width * channels * result_size(),
            (images * in_height * in_width * (channels + pixel_gap) - pixel_gap) * element_size};
  }
  bool is_valid() const { return has_valid_window(*this) && (element_size == 1 || element_size == 4); }
};

/// The size of the DType in a field. It searches, because a symbolic size cannot be cast.
template <class I>
int64_t element_bytes(const I& dtype) {
  for (int known = 0; known < kDTypeCount; ++known) {
    if (dtype == known) return size_of(static_cast<DType>(known));
  }
  return 8;
}

/// Reduces the middle axis of [outer, length, inner] with `opcode`. `running` keeps every partial result, as in cumsum.
/// With `squares`, it adds the squared deviations of f32 from `centres`. With a `segment`, each run of that many rows
/// has a result of its own, for a second call to reduce; `mean` still divides by the whole length.
template <class I>
struct ReduceParams {
  INGOT_FIELDS(dtype, opcode, outer, length, inner, mean, running, squares, segment)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}, {"centres"}};
  I segments() const { return segment == 0 ? I(1) : max(ceil_div(length, segment), 1); }
  I work() const { return outer * segments() * ceil_div(inner, kBlockColumns); }
  I cost() const { return ceil_div(outer * length * inner, 8); }
  std::array<I, 3> footprint() const {
    const I line = outer * inner * element_bytes(dtype);
    return {line * (running == 0 ? segments() : length), line * length, line * squares};
  }
  bool is_valid() const {
    return (running == 0 || segment + squares == 0) && (squares == 0 || dtype == static_cast<int64_t>(DType::f32));
  }
};

template <class I>
struct SoftmaxParams {
  INGOT_FIELDS(rows, length)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}};
  I work() const { return rows; }
  I cost() const { return rows * length; }
  std::array<I, 2> footprint() const { return {rows * length * 4, rows * length * 4}; }
};

/// Layer norm if `centred`, else RMS norm. `epsilon` is a float's bits.
template <class I>
struct NormalizeParams {
  INGOT_FIELDS(rows, length, epsilon, centred)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}, {"scale"}, {"bias"}};
  I block_rows() const { return min(ceil_div(I(kItemElements / 4), max(length, 1)), kMaxNormRows); }
  I work() const { return ceil_div(rows, block_rows()); }
  I cost() const { return ceil_div(rows * length, 3); }
  std::array<I, 4> footprint() const {
    return {rows * length * 4, rows * length * 4, length * 4, centred * length * 4};
  }
};

/// Which rows of attention give zeros where their softmax is NaN.
enum ZeroedRows : int64_t { kZeroNoRows, kZeroNanRows, kZeroMaskedRows };
inline constexpr const char* kZeroedRowsNames[] = {"none", "any_nan", "wholly_masked"};

/// The result is [batch, query, head, depth]. `scale` is a float's bits, and `zero_masked_rows` a ZeroedRows. The
/// fields from `q_batch` on are strides.
template <class I>
struct AttentionParams {
  INGOT_FIELDS(batches, key_heads, group, queries, keys, depth, value_depth, scale, has_mask, zero_masked_rows, q_batch,
               q_head, q_row, k_batch, k_head, k_row, k_column, v_batch, v_head, v_row, v_column, mask_batch, mask_head,
               mask_row)
  static constexpr Operand kOperands[] = {{"result"}, {"queries"}, {"keys"}, {"values"}, {"mask"}};
  I heads() const { return key_heads * group; }
  I work() const { return batches * heads() * ceil_div(queries, kBlockColumns); }
  I cost() const { return ceil_div(batches * heads() * (queries + 16) * keys * (depth + value_depth + 32), 32); }
  I scratch() const {
    return ((depth + value_depth + 2 * kAttentionKeys) * kBlockColumns + kAttentionKeys * value_depth) * 4;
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

/// Writes `count` consecutive i64 from `plus - minus` on. It takes two fields to start below zero.
template <class I>
struct CountUpParams {
  INGOT_FIELDS(plus, minus, count)
  static constexpr Operand kOperands[] = {{"result"}};
  I work() const { return 1; }
  I cost() const { return count; }
  std::array<I, 1> footprint() const { return {count * 8}; }
};

/// Copies `count` rows of a table of [outer, extent, row], by i64 indices. A work item is `block` rows.
template <class I>
struct GatherParams {
  INGOT_FIELDS(outer, extent, count, row_bytes, block)
  static constexpr Operand kOperands[] = {{"result"}, {"table"}, {"indices"}};
  I work() const { return outer * ceil_div(count, block); }
  I cost() const { return outer * count * ceil_div(row_bytes, 16); }
  std::array<I, 3> footprint() const { return {outer * count * row_bytes, outer * extent * row_bytes, count * 8}; }
};

/// Replaces each byte with its entry in a table of 256.
template <class I>
struct LookupParams {
  INGOT_FIELDS(count)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}, {"table"}};

  I work() const { return ceil_div(count, kItemElements); }
  I cost() const { return ceil_div(count, 16); }
  std::array<I, 3> footprint() const { return {count, count, 256}; }
};

/// Gives `count` weighted sums of the rows of an f32 table of [outer, extent, inner]. The i64 indices and their weights
/// are [taps, count]. A work item is `block` rows.
template <class I>
struct BlendParams {
  INGOT_FIELDS(outer, extent, inner, taps, count, block)
  static constexpr Operand kOperands[] = {{"result"}, {"table"}, {"indices"}, {"weights"}};
  I work() const { return outer * ceil_div(count, block); }
  I cost() const { return outer * count * taps * (ceil_div(inner, 16) + 1); }
  std::array<I, 4> footprint() const {
    return {outer * count * inner * 4, outer * extent * inner * 4, taps * count * 8, taps * count * 4};
  }
  bool is_valid() const { return taps > 0 && taps <= kBlendTaps && block > 0; }
};

/// Replaces rows of the result, by i64 indices. If `joins`, it combines the old and the new row with `opcode`.
template <class I>
struct ScatterParams {
  INGOT_FIELDS(dtype, joins, opcode, extent, count, length)
  static constexpr Operand kOperands[] = {{"result"}, {"indices"}, {"updates"}};
  I work() const { return 1; }
  /// Each part reads all indices, and writes its own share of the rows.
  I most_parts() const { return min(ceil_div(length, 4), extent); }
  I cost() const { return count * length; }
  std::array<I, 3> footprint() const {
    return {extent * length * element_bytes(dtype), count * 8, count * length * element_bytes(dtype)};
  }
};

/// The result is the i64 indices of each row's `k` largest or smallest elements.
template <class I>
struct TopKParams {
  INGOT_FIELDS(dtype, rows, length, k, largest)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}};
  I work() const { return rows; }
  I cost() const { return rows * (length * 4 + k * 64); }
  I scratch() const { return length * 8; }
  std::array<I, 2> footprint() const { return {rows * k * 8, rows * length * element_bytes(dtype)}; }
};

/// Non-maximum suppression, as the IR's `suppress` defines it.
template <class I>
struct SuppressParams {
  INGOT_FIELDS(groups, boxes)
  static constexpr Operand kOperands[] = {{"result"}, {"boxes"}, {"candidates"}, {"threshold"}, {"limit"}};
  I work() const { return groups; }
  I cost() const { return groups * boxes * 256; }
  I scratch() const { return boxes * 8; }
  std::array<I, 5> footprint() const { return {groups * boxes, groups * boxes * 16, groups * boxes, 4, 8}; }
};

}  // namespace ingot::cpu
