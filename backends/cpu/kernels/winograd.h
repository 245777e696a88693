// Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks": Y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A.
// The planner has applied G. Summed over channels, each point of ⊙ is one matrix product.
#pragma once

#include "backends/cpu/kernels/product_block.h"
#include "backends/cpu/kernels/program.h"

namespace ingot::cpu::INGOT_ISA {

/// The first pixel of a tile's output.
struct WinogradTile {
  int64_t image, y, x;

  INGOT_INLINE WinogradTile(const WinogradParams<int64_t>& p, int64_t index) {
    const int64_t across = ceil_div(p.out_width, p.tile);
    const int64_t down = ceil_div(p.out_height, p.tile);
    image = index / across / down;
    y = index / across % down * p.tile;
    x = index % across * p.tile;
  }

  [[nodiscard]] INGOT_INLINE int64_t pixel(const WinogradParams<int64_t>& p) const {
    return (image * p.out_height + y) * p.out_width + x;
  }

  INGOT_INLINE void advance(const WinogradParams<int64_t>& p) {
    if ((x += p.tile) < p.out_width) return;
    x = 0;
    if ((y += p.tile) < p.out_height) return;
    y = 0;
    ++image;
  }
};

/// Transforms the input under one tile into one row of each point's matrix. The transform mixes all of the tile's
/// pixels, so this returns false if one of them is NaN, infinite, or so large that its rounding would swamp others.
bool winograd_input(const WinogradParams<int64_t>& p, const char* input, const WinogradTile& tile, char* to);

/// Where a tile's pixels go, and what is done to them on the way.
struct WinogradOutput {
  int64_t height, width, columns;
  const float* bias;
  const float* residual;
  float* result;
  int64_t row_stride, pixel_stride;
};
void winograd_output(const WinogradParams<int64_t>& p, const char* sums, const WinogradOutput& output);
/// The same result by the plain sums, for such a tile. `weights` are those of its block of columns.
void winograd_directly(const WinogradParams<int64_t>& p, const char* input, const WinogradTile& tile,
                       const char* weights, const WinogradOutput& output);

/// With few channels, a tile's sums are too quick to hide the wait for its result's cache lines.
INGOT_INLINE void prefetch_pixels(const WinogradParams<int64_t>& p, const char* result, const WinogradTile& tile) {
  const char* line = result + tile.pixel(p) * p.columns * 4;
  for (int64_t y = 0; y < p.tile; ++y, line += p.out_width * p.columns * 4) {
    for (int64_t byte = 0; byte < p.tile * p.columns * 4; byte += kCacheLine) __builtin_prefetch(line + byte, 0, 2);
  }
}

/// `multiply_block` takes a Block of the call's element size.
template <class Program, class Multiply>
INGOT_INLINE void winograd(const WinogradParams<int64_t>& p, Operands at, Work& work, const Program& program,
                           Multiply multiply_block) {
  char* inputs = work.scratch;
  char* sums = inputs + p.points() * p.input_point_bytes();
  auto* finished = as<float>(sums + p.points() * p.sums_point_bytes());
  const int64_t input_stride = p.input_row_bytes();
  const int64_t column_blocks = ceil_div(p.columns, kBlockColumns);
  const int64_t block_tiles =
      work.parts == 1 ? p.block_tiles : ceil_div(p.tiles(), ceil_div(p.tiles(), p.block_tiles) * work.parts);
  int64_t transformed = -1;
  uint64_t unsafe = 0;  // a bit for each tile of the block, modulo 64
  for (int64_t item; work.next(item);) {
    const int64_t first = item / column_blocks * block_tiles;
    const int64_t tiles = min(block_tiles, p.tiles() - first);
    if (tiles <= 0) continue;
    const WinogradTile first_tile(p, first);
    if (transformed != first) {
      unsafe = 0;
      WinogradTile tile = first_tile;
      for (int64_t i = 0; i < tiles; ++i, tile.advance(p)) {
        if (!winograd_input(p, at[1], tile, inputs + i * input_stride)) unsafe |= uint64_t{1} << i % 64;
        if (p.has_program == 0 && column_blocks == 1) prefetch_pixels(p, p.has_residual != 0 ? at[4] : at[0], tile);
      }
    }
    transformed = first;

    const int64_t column = item % column_blocks * kBlockColumns;
    const int64_t columns = min(kBlockColumns, p.columns - column);
    const char* const weights = at[2] + p.points() * packed_bytes(p.steps(), column);
    const int64_t point_bytes = packed_bytes(p.steps(), columns);
    multiply_block({.rows = tiles,
                    .columns = columns,
                    .steps = p.steps(),
                    .input = inputs,
                    .input_stride = input_stride,
                    .weights = weights,
                    .panel_stride = p.steps() * kCacheLine,
                    .next_weights = weights + point_bytes,
                    .result = sums,
                    .result_stride = p.sums_row_bytes(),
                    .repeats = p.points(),
                    .input_step = p.input_point_bytes(),
                    .weights_step = point_bytes,
                    .result_step = p.sums_point_bytes()});

    WinogradTile tile = first_tile;
    // The pixels of each line in `finished` that wait for the program.
    int64_t waiting = 0;
    for (int64_t i = 0; i < tiles; ++i, tile.advance(p)) {
      const int64_t pixel = tile.pixel(p);
      const bool direct = p.has_program == 0;
      const int64_t stride = direct ? p.columns : p.sums_row_bytes() / 4;
      const WinogradOutput output{min(p.tile, p.out_height - tile.y),
                                  min(p.tile, p.out_width - tile.x),
                                  columns,
                                  p.has_bias != 0 ? as<float>(at[3]) + column : nullptr,
                                  p.has_residual != 0 ? as<float>(at[4]) + pixel * p.columns + column : nullptr,
                                  direct ? as<float>(at[0]) + pixel * p.columns + column : finished + waiting * stride,
                                  direct ? p.out_width * p.columns : p.finished_line_bytes() / 4,
                                  stride};
      if ((unsafe >> i % 64 & 1) == 0) {
        winograd_output(p, sums + i * p.sums_row_bytes(), output);
      } else {
        winograd_directly(p, at[1], tile, weights, output);
      }
      if (direct) continue;
      waiting += output.width;
      if (waiting < kFinishedTiles * p.tile && tile.x + p.tile < p.out_width && i + 1 < tiles) continue;
      for (int64_t line = 0; line < output.height; ++line) {
        program(Tile{0, pixel + output.width - waiting + line * p.out_width, waiting, column, columns,
                     finished + line * output.row_stride, stride});
      }
      waiting = 0;
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA
