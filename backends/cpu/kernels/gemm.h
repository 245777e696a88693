#pragma once

#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/program.h"

namespace ingot::cpu::INGOT_ISA {

/// A block's weights, with the next block's, then take a quarter of a 1 MB L2 cache.
inline constexpr int64_t kChunkSteps = 512;
/// For shorter taps, to look for padding costs more than to multiply by it.
inline constexpr int64_t kLeastSkippedSteps = 32;

/// Lists, tap by tap, where each of `rows` output pixels from `first` on reads its input.
INGOT_INLINE void point_at_taps(const GemmParams<int64_t>& p, const char* input, const char* padding, int64_t first,
                                int64_t rows, const char** pointers) {
  int64_t image = first / (p.out_height * p.out_width);
  int64_t y = first / p.out_width % p.out_height;
  int64_t x = first % p.out_width;
  const int64_t pixel_bytes = p.pixel_stride * p.element_size;
  // One stretch of an output row at a time, along which a tap's pointers are evenly spaced.
  for (int64_t row = 0, length = 0; row < rows; row += length, x = 0) {
    length = min(rows - row, p.out_width - x);
    for (int64_t ky = 0; ky < p.kernel_height; ++ky) {
      const int64_t in_y = y * p.stride_y + ky * p.dilation_y - p.pad_top;
      const int64_t width = in_y >= 0 && in_y < p.in_height ? p.in_width - p.extra_pixels : 0;
      for (int64_t kx = 0; kx < p.kernel_width; ++kx) {
        const char** to = pointers + (ky * p.kernel_width + kx) * p.block_rows + row;
        const int64_t left = x * p.stride_x + kx * p.dilation_x - p.pad_left;
        int64_t begin = 0;
        int64_t end = length;
        for (; begin < end && left + begin * p.stride_x < 0; ++begin) to[begin] = padding;
        for (; begin < end && left + (end - 1) * p.stride_x >= width; --end) to[end - 1] = padding;
        const int64_t start = ((image * p.in_height + in_y) * p.in_width + left) * pixel_bytes;
        for (int64_t i = begin; i < end; ++i) to[i] = input + (start + i * p.stride_x * pixel_bytes);
      }
    }
    if (++y < p.out_height) continue;
    y = 0;
    ++image;
  }
}

/// Turns one group's pointers into another's, which is much cheaper than listing them again.
INGOT_INLINE void shift_pointers(const char** pointers, int64_t count, const char* padding, int64_t bytes) {
  constexpr int kCount = sizeof(Floats) / sizeof(uintptr_t);
  // The list has room for whole cache lines.
  for (int64_t i = 0; i < count; i += kCount) {
    Vector<uintptr_t, kCount> addresses;
    __builtin_memcpy(&addresses, pointers + i, sizeof addresses);
    addresses =
        addresses == reinterpret_cast<uintptr_t>(padding) ? addresses : addresses + static_cast<uintptr_t>(bytes);
    __builtin_memcpy(pointers + i, &addresses, sizeof addresses);
  }
}

/// Runs `last`, a block over the whole depth, in chunks that keep their partial sums in `sums`.
INGOT_INLINE void multiply_in_chunks(const Block& last, char* sums) {
  const int64_t steps =
      last.steps <= kChunkSteps ? last.steps : ceil_div(last.steps, ceil_div(last.steps, kChunkSteps));
  const int64_t taps = steps < last.steps ? 1 : ceil_div(last.taps, ceil_div(max(last.taps * steps, 1), kChunkSteps));
  if (taps == last.taps && steps == last.steps) return multiply(last);
  for (int64_t tap = 0; tap < last.taps; tap += taps) {
    for (int64_t step = 0; step < last.steps; step += steps) {
      Block chunk = last;
      chunk.taps = min(taps, last.taps - tap);
      chunk.steps = min(steps, last.steps - step);
      chunk.weights += (tap * last.steps + step) * kCacheLine;
      if (last.pointers != nullptr) {
        chunk.pointers += tap * last.pointer_stride;
        chunk.input_offset = step * 4;
      } else {
        chunk.input += step * 4;
      }
      if (tap > 0 || step > 0) {
        chunk.initial = sums;
        chunk.initial_stride = kBlockColumns * 4;
      }
      if (tap + taps < last.taps || step + steps < last.steps) {
        chunk.next_weights = chunk.weights + chunk.taps * chunk.steps * kCacheLine;
        chunk.residual = nullptr;
        chunk.low = -kInfinity;
        chunk.high = kInfinity;
        chunk.result = sums;
        chunk.result_stride = kBlockColumns * 4;
      }
      multiply(chunk);
    }
  }
}

template <class Program>
INGOT_INLINE void gemm(const GemmParams<int64_t>& p, Operands at, Work& work, const Program& program) {
  char* sums = work.scratch;
  auto* pointers = as<const char*>(sums + p.sums_bytes());
  char* padding = sums + p.sums_bytes() + p.pointer_bytes();
  const bool rows_are_pixels = p.taps() == 1 && p.stride_y == 1 && p.stride_x == 1 &&
                               p.pad_top + p.pad_left + p.extra_pixels == 0 && p.out_height == p.in_height &&
                               p.out_width == p.in_width;
  if (!rows_are_pixels) __builtin_memset(padding, static_cast<int>(p.pad_value), p.tap_steps() * 4);

  const int64_t row_blocks = ceil_div(p.rows(), p.block_rows);
  const int64_t column_blocks = ceil_div(p.columns, kBlockColumns);
  const int64_t panel_stride = p.taps() * p.tap_steps() * kCacheLine;
  const int64_t block_bytes = kBlockColumns / kPanelColumns * panel_stride;
  const int64_t total_columns = p.groups * p.columns;
  // Groups follow each other as blocks of columns do, since narrow ones share their cache lines.
  const int64_t strips = p.groups * column_blocks;
  int64_t pointed_row = -1;
  const char* pointed_input = nullptr;
  for (int64_t item; work.next(item);) {
    const int64_t batch = item / (row_blocks * strips);
    const int64_t row = (p.columns_first != 0 ? item % row_blocks : item / strips % row_blocks) * p.block_rows;
    const int64_t strip = p.columns_first != 0 ? item / row_blocks % strips : item % strips;
    const int64_t group = strip / column_blocks;
    const int64_t column_block = strip % column_blocks;
    const int64_t out_row = batch * p.rows() + row;
    const int64_t out_column = group * p.columns + column_block * kBlockColumns;
    const char* input = at[1] + (batch * p.batch_stride + group * p.depth) * p.element_size;
    const char* weights = at[2] + (batch * p.groups + group) * p.weight_bytes();

    Block block{.element_size = p.element_size,
                .rows = min(p.block_rows, p.rows() - row),
                .columns = min(kBlockColumns, p.columns - column_block * kBlockColumns),
                .taps = p.taps(),
                .steps = p.tap_steps(),
                .weights = weights + column_block * block_bytes,
                .panel_stride = panel_stride,
                .low = float_from_bits(p.low),
                .high = float_from_bits(p.high)};
    if (rows_are_pixels) {
      block.input_stride = p.pixel_stride * p.element_size;
      block.input = input + row * block.input_stride;
    } else {
      if (pointed_row != row) {
        point_at_taps(p, input, padding, row, block.rows, pointers);
      } else if (pointed_input != input) {
        shift_pointers(pointers, p.taps() * p.block_rows, padding, input - pointed_input);
      }
      pointed_row = row;
      pointed_input = input;
      block.pointers = pointers;
      block.pointer_stride = p.block_rows;
      if (p.pad_value == 0 && block.steps >= kLeastSkippedSteps) block.zeros = padding;
    }
    const bool same_weights_next = p.columns_first != 0 && row + p.block_rows < p.rows();
    block.next_weights = same_weights_next ? block.weights : weights + (column_block + 1) % column_blocks * block_bytes;
    if (p.has_bias != 0) block.initial = at[3] + out_column * 4;
    const int64_t out_offset = (out_row * total_columns + out_column) * 4;
    if (p.has_residual != 0) block.residual = at[4] + out_offset;
    block.result = p.has_program != 0 ? sums : at[0] + out_offset;
    block.result_stride = (p.has_program != 0 ? kBlockColumns : total_columns) * 4;
    multiply_in_chunks(block, sums);
    if (p.has_program != 0) program(Tile{0, out_row, block.rows, out_column, block.columns, sums, kBlockColumns});
  }
}

}  // namespace ingot::cpu::INGOT_ISA
