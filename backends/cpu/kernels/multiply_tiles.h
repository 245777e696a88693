// Cuts a block into tiles that fit the registers. A `Product` says how a step of a row meets a step of the weights.
#pragma once

#include "backends/cpu/kernels/tile_sums.h"

namespace ingot::cpu::INGOT_ISA {

inline constexpr int kTileVectors = kWidth == 8 ? 2 : 4;
inline constexpr int64_t kTileColumns = kTileVectors * kWidth;

/// With one vector, it takes more rows to hide the latency of each sum.
template <class Product>
constexpr int tile_rows(int64_t vectors) {
  return vectors == 1 && Product::kRows == kMaxTileRows ? 8 : Product::kRows;
}

struct FloatProduct {
  using Lane = float;
  static constexpr auto kAnyBlock = multiply;
  INGOT_INLINE static bool is_available() { return true; }
  static constexpr int kRows = kIsNeon ? 5 : kWidth == 4 ? 3 : 6;
  INGOT_INLINE static Floats add(Floats sum, Floats a, Floats b) { return multiply_add(a, b, sum); }
};

template <int Rows>
INGOT_INLINE bool reads_only_zeros(const Block& block, int64_t tap, int64_t row) {
  for (int r = 0; r < Rows; ++r) {
    if (block.pointers[tap * block.pointer_stride + row + r] != block.zeros) return false;
  }
  return true;
}

/// `prefetch` is called at each step.
template <class Product, int Rows, int Vectors, class Prefetch>
INGOT_INLINE void multiply_tile(const Block& block, int64_t row, int64_t column, Prefetch prefetch) {
  using Lane = typename Product::Lane;
  TileSums<Lane, Rows, Vectors> tile(block, row, column);
  tile.start(block);
  tile.prefetch_result(block);
  const int64_t panel_stride = block.panel_stride;
  const char* weights = block.weights + column / kPanelColumns * panel_stride;
  for (int64_t tap = 0; tap < block.taps; ++tap) {
    if (block.zeros != nullptr && reads_only_zeros<Rows>(block, tap, row)) {
      weights += block.steps * kCacheLine;
      continue;
    }
    const char* rows[Rows];
    INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
      rows[r] = block.pointers != nullptr ? block.pointers[tap * block.pointer_stride + row + r] + block.input_offset
                                          : block.input + (row + r) * block.input_stride;
    }
    for (int64_t offset = 0, end = block.steps * 4; offset < end; offset += 4) {
      Pack<Lane> b[Vectors];
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
        b[v] = load(as<Lane>(weights + v * kWidth / kPanelColumns * panel_stride) + v * kWidth % kPanelColumns);
      }
      weights += kCacheLine;
      prefetch();
      INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
        Lane a;
        __builtin_memcpy(&a, rows[r] + offset, sizeof a);
        INGOT_UNROLL for (int v = 0; v < Vectors; ++v) tile.sums[r][v] = Product::add(tile.sums[r][v], splat(a), b[v]);
      }
    }
  }
  tile.finish(block);
}

/// The tiles from `row` up to `end`.
template <class Product, int Rows, int Vectors>
void multiply_run(const Block& block, int64_t row, int64_t end, int64_t column, Prefetcher& prefetcher) {
  for (; row < end; row += Rows) {
    if constexpr (Vectors == 1) {
      // Its steps are too short to spare the instructions.
      multiply_tile<Product, Rows, Vectors>(block, row, column, [] {});
    } else {
      Prefetcher::Share share = prefetcher.next_share(block);
      const bool is_wide = share.is_wide(1);
      multiply_tile<Product, Rows, Vectors>(block, row, column, [&]() INGOT_LAMBDA { share.fetch(1, is_wide); });
    }
  }
}

using RunFunction = void (*)(const Block&, int64_t, int64_t, int64_t, Prefetcher&);

template <class Product, int Vectors = kTileVectors, int Rows = tile_rows<Product>(Vectors)>
INGOT_INLINE RunFunction run_function(int64_t rows, int64_t vectors) {
  if constexpr (Vectors > 1 && Rows == tile_rows<Product>(Vectors)) {
    if (vectors < Vectors) return run_function<Product, Vectors - 1>(rows, vectors);
  }
  if constexpr (Rows > 1) {
    if (rows < Rows) return run_function<Product, Vectors, Rows - 1>(rows, vectors);
  }
  return multiply_run<Product, Rows, Vectors>;
}

template <class Product>
void multiply_tiles(const Block& given) {
  Block block = given;
  const auto rows = static_cast<uint32_t>(block.rows);
  const uint32_t most = block.columns <= kWidth ? tile_rows<Product>(1) : Product::kRows;
  // Tiles of even height, since a last tile of one row would run at a fraction of the speed.
  const uint32_t row_tiles = (rows + most - 1) / most;
  const uint32_t height = rows / row_tiles;
  const uint32_t taller_rows = rows % row_tiles * (height + 1);
  const Prefetcher fresh(block, row_tiles * ceil_div(block.columns, kTileColumns));
  for (int64_t left = block.repeats; left > 0; --left) {
    Prefetcher prefetcher = fresh;
    for (int64_t column = 0; column < block.columns; column += kTileColumns) {
      const int64_t vectors = ceil_div(block.columns - column, kWidth);
      if (taller_rows > 0) run_function<Product>(height + 1, vectors)(block, 0, taller_rows, column, prefetcher);
      run_function<Product>(height, vectors)(block, taller_rows, rows, column, prefetcher);
    }
    if (left == 1) break;
    block.input += block.input_step;
    block.weights += block.weights_step;
    block.result += block.result_step;
    if (block.next_weights != nullptr) block.next_weights += block.weights_step;
  }
}

}  // namespace ingot::cpu::INGOT_ISA
