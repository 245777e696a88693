#pragma once

#include "backends/cpu/kernels/balance.h"
#include "backends/cpu/kernels/multiply_pairs.h"
#include "backends/cpu/kernels/product_block.h"
#include "backends/cpu/kernels/program.h"

namespace ingot::cpu::INGOT_ISA {

/// For shorter taps, to look for padding costs more than to multiply by it.
inline constexpr int64_t kLeastSkippedSteps = 32;

/// A chunk's weights, with the next chunk's, fit any L2 cache.
inline constexpr int64_t kChunkSteps = 320;

inline constexpr int kPointersPerVector = sizeof(Floats) / sizeof(uintptr_t);
using Addresses = Vector<uintptr_t, kPointersPerVector>;

INGOT_INLINE void point_evenly(const char** to, int64_t count, const char* first, uintptr_t stride) {
  Addresses addresses;
  INGOT_UNROLL for (int lane = 0; lane < kPointersPerVector; ++lane) addresses[lane] = lane;
  addresses = addresses * stride + reinterpret_cast<uintptr_t>(first);
  int64_t i = 0;
  for (; i + kPointersPerVector <= count; i += kPointersPerVector, addresses += kPointersPerVector * stride)
    __builtin_memcpy(to + i, &addresses, sizeof addresses);
  for (; i < count; ++i) to[i] = first + i * stride;
}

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
        point_evenly(to + begin, end - begin, input + (start + begin * p.stride_x * pixel_bytes),
                     p.stride_x * pixel_bytes);
      }
    }
    if (++y < p.out_height) continue;
    y = 0;
    ++image;
  }
}

/// Turns one group's pointers into another's, which is much cheaper than listing them again.
INGOT_INLINE void shift_pointers(const char** pointers, int64_t count, const char* padding, int64_t bytes) {
  // The list has room for whole cache lines.
  for (int64_t i = 0; i < count; i += kPointersPerVector) {
    Addresses addresses;
    __builtin_memcpy(&addresses, pointers + i, sizeof addresses);
    addresses =
        addresses == reinterpret_cast<uintptr_t>(padding) ? addresses : addresses + static_cast<uintptr_t>(bytes);
    __builtin_memcpy(pointers + i, &addresses, sizeof addresses);
  }
}

/// Runs `last`, a block over the whole depth, in chunks that keep their partial sums in `sums`. Each chunk adds up from
/// zero, which keeps the rounding error of a long sum near that of a short one.
template <class Multiply>
INGOT_INLINE void multiply_in_chunks(const Block& last, char* sums, Multiply multiply_block) {
  if (last.taps * last.steps <= kChunkSteps) return multiply_block(last);
  const int64_t steps = ceil_div(last.steps, ceil_div(last.steps, kChunkSteps));
  const int64_t taps = steps < last.steps ? 1 : ceil_div(last.taps, ceil_div(last.taps * steps, kChunkSteps));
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
        chunk.bias = nullptr;
        chunk.earlier_sums = sums;
      }
      if (tap + taps < last.taps || step + steps < last.steps) {
        chunk.next_weights = chunk.weights + chunk.taps * chunk.steps * kCacheLine;
        chunk.residual = nullptr;
        chunk.scales = nullptr;
        chunk.is_result_far = false;
        chunk.low = -kInfinity;
        chunk.high = kInfinity;
        chunk.result = sums;
        chunk.result_stride = kBlockColumns * 4;
      }
      multiply_block(chunk);
    }
  }
}

/// `multiply_block` takes a Block of the call's element size.
template <class Program, class Multiply>
INGOT_INLINE void gemm(const GemmParams<int64_t>& p, Operands at, Work& work, const Program& program,
                       Multiply multiply_block) {
  char* sums = work.scratch;
  auto* pointers = as<const char*>(sums + p.sums_bytes());
  char* padding = sums + p.sums_bytes() + p.pointer_bytes();
  const bool rows_are_pixels = p.taps() == 1 && p.stride_y == 1 && p.stride_x == 1 &&
                               p.pad_top + p.pad_left + p.extra_pixels == 0 && p.out_height == p.in_height &&
                               p.out_width == p.in_width;
  if (!rows_are_pixels) __builtin_memset(padding, static_cast<int>(p.pad_value), p.tap_steps() * 4);
  const bool is_paired = p.is_balanced != 0 && p.rows() >= kLeastPairedRows && p.depth > 0 &&
                         p.columns >= kLeastPairedColumns && gains_from_pairs() && as<float>(at[5])[2 * p.columns] != 0;

  const int64_t row_blocks = ceil_div(p.rows(), p.block_rows) * work.parts;
  const int64_t block_rows = work.parts == 1 ? p.block_rows : ceil_div(p.rows(), row_blocks);
  const int64_t column_blocks = ceil_div(p.columns, kBlockColumns);
  const int64_t panel_stride = p.taps() * p.tap_steps() * kCacheLine;
  const int64_t total_columns = p.groups * p.columns;
  const int64_t result_size = p.requantizes != 0 ? 1 : 4;
  // Blocks share the panels evenly, since a last block of one panel would be slow.
  const auto first_panel = [&](int64_t block)
                               INGOT_LAMBDA { return block * ceil_div(p.columns, kPanelColumns) / column_blocks; };
  // Groups follow each other as blocks of columns do, since narrow ones share their cache lines.
  const int64_t strips = p.groups * column_blocks;
  [[maybe_unused]] PreparedRows prepared{padding + p.padding_bytes(), p.prepared_row_bytes()};
  int64_t pointed_row = -1;
  const char* pointed_input = nullptr;
  for (int64_t item; work.next(item);) {
    if (p.backwards != 0) item = work.mirror - item;
    const int64_t batch = p.batches == 1 ? 0 : item / (row_blocks * strips);
    const int64_t line = p.columns_first != 0 ? item : item / strips;
    const int64_t row = (line < row_blocks ? line : line % row_blocks) * block_rows;
    if (row >= p.rows()) continue;
    const int64_t strip = (p.columns_first != 0 ? item / row_blocks : item) % strips;
    const int64_t group = p.groups == 1 ? 0 : strip / column_blocks;
    const int64_t column_block = strip - group * column_blocks;
    const int64_t column = first_panel(column_block) * kPanelColumns;
    const int64_t end_column = min(first_panel(column_block + 1) * kPanelColumns, p.columns);
    const int64_t out_row = batch * p.rows() + row;
    const int64_t out_column = group * p.columns + column;
    const char* input = at[1] + (batch * p.batch_stride + group * p.depth) * p.element_size;
    const char* weights = at[2] + (batch * p.groups + group) * p.weight_bytes();

    Block block{.rows = min(block_rows, p.rows() - row),
                .columns = end_column - column,
                .taps = p.taps(),
                .steps = p.tap_steps(),
                .weights = weights + column / kPanelColumns * panel_stride,
                .panel_stride = panel_stride,
                .zero_point = static_cast<int32_t>(p.zero_point),
                .low = float_from_bits(p.low),
                .high = float_from_bits(p.high)};
    [[maybe_unused]] const bool has_new_rows = pointed_row != row || pointed_input != input;
    if (rows_are_pixels) {
      block.input_stride = p.pixel_stride * p.element_size;
      block.input = input + row * block.input_stride;
    } else {
      if (pointed_row != row) {
        point_at_taps(p, input, padding, row, block.rows, pointers);
      } else if (pointed_input != input) {
        shift_pointers(pointers, p.taps() * p.block_rows, padding, input - pointed_input);
      }
      block.pointers = pointers;
      block.pointer_stride = p.block_rows;
      if (p.pad_value == 0 && block.steps >= kLeastSkippedSteps) block.zeros = padding;
    }
    pointed_row = row;
    pointed_input = input;
    const bool has_same_weights_next = p.columns_first != 0 && row + block_rows < p.rows();
    // A row or two have no time to spare for weights that may be in the cache already.
    if (p.weight_bytes() > (p.rows() > 2 ? kMostNearBytes : 2 * kUsualCacheBytes)) {
      const int64_t next = has_same_weights_next ? column : end_column < p.columns ? end_column : 0;
      block.next_weights = weights + next / kPanelColumns * panel_stride;
    }

    if (p.requantizes != 0 || p.is_balanced != 0) block.scales = as<float>(at[5]) + out_column;
    if (p.has_shifts != 0) block.shifts = as<float>(at[6]) + out_column;
    if (p.has_bias != 0 && p.is_balanced != 0) block.shifts = as<float>(at[3]) + out_column;
    if (p.has_bias != 0 && p.is_balanced == 0) block.bias = at[3] + out_column * 4;
    const int64_t out_offset = (out_row * total_columns + out_column) * result_size;
    if (p.has_residual != 0) block.residual = at[4] + out_offset;
    block.result = p.has_program != 0 ? sums : at[0] + out_offset;
    block.result_stride = (p.has_program != 0 ? kBlockColumns : total_columns) * result_size;
    block.is_result_far = p.has_program == 0 && p.requantizes == 0;
    if (is_paired) {
#if INGOT_WIDTH > 4
      if (has_new_rows) prepare_rows(block, prepared);
      multiply_in_pairs(block, prepared, block.scales + p.columns, sums);
#endif
    } else {
      multiply_in_chunks(block, sums, multiply_block);
    }
    if (p.has_program != 0) program(Tile{0, out_row, block.rows, out_column, block.columns, sums, kBlockColumns});
  }
}

}  // namespace ingot::cpu::INGOT_ISA
