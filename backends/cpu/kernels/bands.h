// What a stretch of a kernel's items reads and writes. A chain runs band by band on this knowledge alone.
//
//   first_from(p, item)    the start of all that the items from `item` on touch
//   last_through(p, item)  the end of all that the items up to and with `item` touch
//
// Both may err on the wide side, and take valid parameters and an item below work().
#pragma once

#include "backends/cpu/kernels/params.h"

#define INGOT_BANDED_KERNELS(X) \
  X(map, MapParams)             \
  X(gemm, GemmParams)           \
  X(depthwise, DepthwiseParams) \
  X(winograd, WinogradParams)   \
  X(pool, PoolParams)           \
  X(normalize, NormalizeParams) \
  X(gather, GatherParams)       \
  X(lookup, LookupParams)       \
  X(blend, BlendParams)

namespace ingot::cpu {

struct Edge {
  /// In bytes; an end is one past the last. A residual has the result's edge, and other operands have none.
  int64_t result = 0, input = 0;
  /// The first or last point of the program's space.
  int64_t outer = 0, row = 0, column = 0;
  /// The nearest row of which every column is touched.
  int64_t whole_row = row;
};

constexpr bool has_edges(int64_t operand) { return operand == 0 || operand == 1 || operand == 4; }

/// The first input pixel that is read for the output pixels from (line, x) on. Lines are counted through all images.
template <class Params>
int64_t first_pixel(const Params& p, int64_t line, int64_t x = 0) {
  const int64_t top = line % p.out_height * p.stride_y - p.pad_top;
  const int64_t left = top < 0 || top >= p.in_height ? 0 : min(max(x * p.stride_x - p.pad_left, 0), p.in_width);
  return (line / p.out_height * p.in_height + min(max(top, 0), p.in_height)) * p.in_width + left;
}

/// One past the last input pixel that is read for those up to `line`, which are read up to the column `right`.
template <class Params>
int64_t end_pixel(const Params& p, int64_t line, int64_t right, int64_t lines_below) {
  const int64_t bottom = line % p.out_height * p.stride_y - p.pad_top + lines_below;
  const int64_t across = bottom < 0 || bottom >= p.in_height ? 0 : min(max(right, 0), p.in_width);
  return (line / p.out_height * p.in_height + min(max(bottom, 0), p.in_height)) * p.in_width + across;
}

template <class Params>
int64_t lines_below(const Params& p) {
  return (p.kernel_height - 1) * p.dilation_y;
}

/// For a kernel whose items are whole lines.
template <class Params>
int64_t first_input_byte(const Params& p, int64_t line) {
  return first_pixel(p, line) * (p.channels + p.pixel_gap) * p.element_size;
}

template <class Params>
int64_t end_input_byte(const Params& p, int64_t line) {
  return (end_pixel(p, line, p.in_width, lines_below(p)) * (p.channels + p.pixel_gap) - p.pixel_gap) * p.element_size;
}

inline Edge first_from(const MapParams<int64_t>& p, int64_t item) {
  const int64_t across = ceil_div(p.columns, p.block_columns);
  const int64_t down = ceil_div(p.rows, p.block_rows);
  const int64_t row = item / across % down * p.block_rows;
  return {0, 0, item / across / down, row, item % across * p.block_columns, row + p.block_rows};
}

inline Edge last_through(const MapParams<int64_t>& p, int64_t item) {
  const Edge first = first_from(p, item);
  return {0,
          0,
          first.outer,
          min(first.whole_row, p.rows) - 1,
          min(first.column + p.block_columns, p.columns) - 1,
          first.row - 1};
}

inline bool goes_row_by_row(const GemmParams<int64_t>& p) {
  return p.batches == 1 && p.columns_first == 0 && p.backwards == 0;
}

inline int64_t result_row_bytes(const GemmParams<int64_t>& p) {
  return p.groups * p.columns * (p.requantizes != 0 ? 1 : 4);
}

inline Edge first_from(const GemmParams<int64_t>& p, int64_t item) {
  if (!goes_row_by_row(p)) return {};
  const int64_t row = item / (p.groups * ceil_div(p.columns, kBlockColumns)) * p.block_rows;
  return {row * result_row_bytes(p),
          first_pixel(p, row / p.out_width, row % p.out_width) * p.pixel_stride * p.element_size, 0, row};
}

inline Edge last_through(const GemmParams<int64_t>& p, int64_t item) {
  const int64_t columns = p.groups * p.columns;
  if (!goes_row_by_row(p))
    return {p.batches * p.rows() * result_row_bytes(p), p.footprint()[1], 0, p.batches * p.rows() - 1, columns - 1};
  const int64_t row = min((item / (p.groups * ceil_div(p.columns, kBlockColumns)) + 1) * p.block_rows, p.rows()) - 1;
  const int64_t right =
      row % p.out_width * p.stride_x - p.pad_left + (p.kernel_width - 1) * p.dilation_x + 1 + p.extra_pixels;
  const int64_t pixel = end_pixel(p, row / p.out_width, right, lines_below(p)) - 1 - p.extra_pixels;
  const int64_t input = (pixel * p.pixel_stride + (p.groups - 1) * p.depth) * p.element_size + p.tap_steps() * 4;
  return {(row + 1) * result_row_bytes(p), input, 0, row, columns - 1};
}

inline Edge first_from(const DepthwiseParams<int64_t>& p, int64_t item) {
  const int64_t row = item * p.out_width;
  return {row * p.channels * (p.requantizes != 0 ? 1 : 4), first_input_byte(p, item), 0, row};
}

inline Edge last_through(const DepthwiseParams<int64_t>& p, int64_t item) {
  const int64_t rows = (item + 1) * p.out_width;
  return {rows * p.channels * (p.requantizes != 0 ? 1 : 4), end_input_byte(p, item), 0, rows - 1, p.channels - 1};
}

/// The first output line of the tile, counted through all images, and its first column.
inline std::array<int64_t, 2> corner_of(const WinogradParams<int64_t>& p, int64_t tile) {
  const int64_t across = ceil_div(p.out_width, p.tile);
  const int64_t down = ceil_div(p.out_height, p.tile);
  return {tile / across / down * p.out_height + tile / across % down * p.tile, tile % across * p.tile};
}

inline Edge first_from(const WinogradParams<int64_t>& p, int64_t item) {
  const auto [line, x] = corner_of(p, item / ceil_div(p.columns, kBlockColumns) * p.block_tiles);
  const int64_t row = line * p.out_width + x;
  return {row * p.columns * 4, first_pixel(p, line, x) * (p.depth + p.pixel_gap) * p.element_size, 0, row};
}

inline Edge last_through(const WinogradParams<int64_t>& p, int64_t item) {
  const auto [line, x] =
      corner_of(p, min((item / ceil_div(p.columns, kBlockColumns) + 1) * p.block_tiles, p.tiles()) - 1);
  const int64_t last_line = line + min(p.tile, p.out_height - line % p.out_height) - 1;
  const int64_t rows = last_line * p.out_width + min(x + p.tile, p.out_width);
  const int64_t pixels = end_pixel(p, line, x - p.pad_left + p.tile + 2, p.tile + 1);
  return {rows * p.columns * 4, (pixels * (p.depth + p.pixel_gap) - p.pixel_gap) * p.element_size, 0, rows - 1,
          p.columns - 1};
}

inline Edge first_from(const PoolParams<int64_t>& p, int64_t item) {
  return {item * p.out_width * p.channels * p.result_size(), first_input_byte(p, item)};
}

inline Edge last_through(const PoolParams<int64_t>& p, int64_t item) {
  return {(item + 1) * p.out_width * p.channels * p.result_size(), end_input_byte(p, item)};
}

inline Edge first_from(const NormalizeParams<int64_t>& p, int64_t item) {
  const int64_t bytes = min(item * p.block_rows(), p.rows) * p.length * 4;
  return {bytes, bytes};
}

inline Edge last_through(const NormalizeParams<int64_t>& p, int64_t item) { return first_from(p, item + 1); }

inline Edge first_from(const LookupParams<int64_t>& p, int64_t item) {
  const int64_t bytes = min(item * kItemElements, p.count);
  return {bytes, bytes};
}

inline Edge last_through(const LookupParams<int64_t>& p, int64_t item) { return first_from(p, item + 1); }

/// The indices may name any row of their own table.
template <class Params>
Edge edge_of_gather(const Params& p, int64_t row_bytes, int64_t item, int64_t past) {
  const int64_t blocks = ceil_div(p.count, p.block);
  return {(item / blocks * p.count + min((item % blocks + past) * p.block, p.count)) * row_bytes,
          (item / blocks + past) * p.extent * row_bytes};
}

inline Edge first_from(const GatherParams<int64_t>& p, int64_t item) { return edge_of_gather(p, p.row_bytes, item, 0); }
inline Edge last_through(const GatherParams<int64_t>& p, int64_t item) {
  return edge_of_gather(p, p.row_bytes, item, 1);
}
inline Edge first_from(const BlendParams<int64_t>& p, int64_t item) { return edge_of_gather(p, p.inner * 4, item, 0); }
inline Edge last_through(const BlendParams<int64_t>& p, int64_t item) {
  return edge_of_gather(p, p.inner * 4, item, 1);
}

}  // namespace ingot::cpu
