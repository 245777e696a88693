#include "backends/cpu/kernels/multiply.h"

#include "backends/cpu/kernels/byte_dot.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

constexpr int kTileVectors = kWidth == 8 ? 2 : 4;
constexpr int64_t kTileColumns = kTileVectors * kWidth;

struct FloatProduct {
  using Lane = float;
  static constexpr int kRows = kIsNeon ? 5 : kWidth == 4 ? 3 : 6;
  INGOT_INLINE static Floats add(Floats sum, Floats a, Floats b) { return multiply_add(a, b, sum); }
};

/// A lane of an operand holds two bf16.
template <bool HasInstruction>
struct PairProduct {
  using Lane = float;
  static constexpr int kRows = HasInstruction ? 6 : kWidth == 4 && !kIsNeon ? 2 : 4;
  INGOT_INLINE static Floats add(Floats sum, Floats a, Floats b) {
#ifdef INGOT_AVX512
    if constexpr (HasInstruction) {
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
      return sum;
    }
#endif
    sum = multiply_add(Floats(Bits(a) & 0xFFFF0000), Floats(Bits(b) & 0xFFFF0000), sum);
    return multiply_add(Floats(Bits(a) << 16), Floats(Bits(b) << 16), sum);
  }
};

template <bool HasDot>
struct ByteProduct {
  using Lane = int32_t;
  static constexpr int kRows = HasDot ? (kIsNeon ? 4 : 6) : kWidth == 4 ? 2 : 4;
  INGOT_INLINE static Int32s add(Int32s sum, Int32s a, Int32s b) { return add_dots<HasDot, true>(sum, Bits(a), b); }
};

struct Prefetch {
  const char* next;
  int64_t stride;
};

template <int Rows>
INGOT_INLINE bool reads_only_zeros(const Block& block, int64_t tap, int64_t row) {
  for (int r = 0; r < Rows; ++r) {
    if (block.pointers[tap * block.pointer_stride + row + r] != block.zeros) return false;
  }
  return true;
}

/// Keeps Rows × Vectors sums in registers.
template <class Product, int Rows, int Vectors>
void multiply_tile(const Block& block, int64_t row, int64_t column, Prefetch prefetch) {
  using Lane = typename Product::Lane;
  const int64_t last_count = block.columns - column - (Vectors - 1) * kWidth;
  const auto each = [&](auto body) INGOT_LAMBDA {
    INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v)
          body(r, v, (column + v * kWidth) * 4, v == Vectors - 1 ? last_count : kWidth);
    }
  };
  Pack<Lane> sums[Rows][Vectors];
  each([&](int r, int v, int64_t, int64_t) INGOT_LAMBDA { sums[r][v] = Pack<Lane>{}; });
  if (const char* initial = block.initial) {
    const int64_t stride = block.initial_stride;
    each([&](int r, int v, int64_t offset, int64_t count)
             INGOT_LAMBDA { sums[r][v] = load(as<Lane>(initial + (row + r) * stride + offset), count); });
  }

  // Prefetched now, the results' cache lines arrive during the sums, and not all at once at the end.
  if (const char* far = block.residual != nullptr ? block.residual : block.result;
      block.result_stride != kBlockColumns * 4 || block.residual != nullptr) {
    each([&](int r, int v, int64_t offset, int64_t) INGOT_LAMBDA {
      if (v * kWidth % kPanelColumns == 0) __builtin_prefetch(far + (row + r) * block.result_stride + offset);
    });
  }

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
    for (int64_t offset = 0, end = block.steps * 4; offset < end; offset += 4, weights += kCacheLine) {
      Pack<Lane> b[Vectors];
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
        b[v] = load(as<Lane>(weights + v * kWidth / kPanelColumns * panel_stride) + v * kWidth % kPanelColumns);
      }
      __builtin_prefetch(prefetch.next, 0, 2);
      prefetch.next += prefetch.stride;
      INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
        Lane a;
        __builtin_memcpy(&a, rows[r] + offset, sizeof a);
        INGOT_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = Product::add(sums[r][v], splat(a), b[v]);
      }
    }
  }

  const int64_t stride = block.result_stride;
  if constexpr (std::is_same_v<Lane, float>) {
    if (const char* residual = block.residual) {
      each([&](int r, int v, int64_t offset, int64_t count)
               INGOT_LAMBDA { sums[r][v] += load(as<float>(residual + (row + r) * stride + offset), count); });
    }
    if (const Floats low = splat(block.low); block.low != -kInfinity) {
      each([&](int r, int v, int64_t, int64_t) INGOT_LAMBDA { sums[r][v] = at_least(sums[r][v], low); });
    }
    if (const Floats high = splat(block.high); block.high != kInfinity) {
      each([&](int r, int v, int64_t, int64_t) INGOT_LAMBDA { sums[r][v] = at_most(sums[r][v], high); });
    }
  }
  char* result = block.result + row * stride;
  each([&](int r, int v, int64_t offset, int64_t count)
           INGOT_LAMBDA { store(as<Lane>(result + r * stride + offset), sums[r][v], count); });
}

using TileFunction = void (*)(const Block&, int64_t, int64_t, Prefetch);

template <class Product, int Rows = Product::kRows, int Vectors = kTileVectors>
INGOT_INLINE TileFunction tile_function(int64_t rows, int64_t vectors) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return tile_function<Product, Rows - 1, Vectors>(rows, vectors);
  }
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return tile_function<Product, Rows, Vectors - 1>(rows, vectors);
  }
  return multiply_tile<Product, Rows, Vectors>;
}

template <class Product>
void multiply_tiles(const Block& block) {
  constexpr int64_t kPanels = kBlockColumns / kPanelColumns;
  // Tiles of even height, since a last tile of one row would run at a fraction of the speed.
  const int64_t row_tiles = ceil_div(block.rows, Product::kRows);
  const int64_t height = block.rows / row_tiles;
  const int64_t taller_tiles = block.rows % row_tiles;
  // Each tile fetches its share of one panel of the next weights, which spreads the traffic evenly.
  const int64_t shares =
      block.next_weights == nullptr ? 0 : min(max(row_tiles * ceil_div(block.columns, kTileColumns) / kPanels, 1), 16);
  const int64_t stride = shares > 0 ? ceil_div(kCacheLine, shares) : 0;
  int64_t tile = 0;
  for (int64_t column = 0; column < block.columns; column += kTileColumns) {
    const int64_t vectors = ceil_div(block.columns - column, kWidth);
    for (int64_t index = 0, row = 0; index < row_tiles; ++index, ++tile) {
      const int64_t rows = height + (index < taller_tiles ? 1 : 0);
      Prefetch prefetch{block.weights, 0};
      if (tile < shares * kPanels) {
        prefetch = {block.next_weights + tile % kPanels * block.panel_stride +
                        tile / kPanels * stride * block.taps * block.steps,
                    stride};
      }
      tile_function<Product>(rows, vectors)(block, row, column, prefetch);
      row += rows;
    }
  }
}

}  // namespace

void multiply(const Block& block) {
  if (block.element_size == 4) return multiply_tiles<FloatProduct>(block);
#ifdef INGOT_AVX512
  if (block.element_size == 2 && __builtin_cpu_supports("avx512bf16")) return multiply_tiles<PairProduct<true>>(block);
#endif
  if (block.element_size == 2) return multiply_tiles<PairProduct<false>>(block);
  if (has_dot()) return multiply_tiles<ByteProduct<kMayHaveDot>>(block);
  multiply_tiles<ByteProduct<false>>(block);
}

}  // namespace ingot::cpu::INGOT_ISA
