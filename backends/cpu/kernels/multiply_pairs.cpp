#include "backends/cpu/kernels/multiply_pairs.h"

#include "backends/cpu/kernels/balance.h"
#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/tile_sums.h"

#if INGOT_WIDTH > 4
namespace ingot::cpu::INGOT_ISA {
namespace {

/// The sums start again from zero after about this many steps, which keeps their rounding errors small. With AVX2, a
/// tile's weights then stay in the L1 cache.
constexpr int64_t kPairedChunk = (kWidth == 16 ? 8 : 5) * kPairedGroup;
/// These tiles fill the registers.
constexpr int kPairedTileRows = kWidth == 16 ? kPairedRows : 4;
constexpr int kPairedVectors = kWidth / 4;

/// The first cache line of a prepared row. Its floats follow.
struct RowHeader {
  float term;
  /// The inverse of its scale: 0 for a row of zeros, and negative if it cannot be balanced.
  float factor;
};

INGOT_INLINE float* floats_of(PreparedRows rows, int64_t row) {
  return as<float>(rows.first + row * rows.stride + kCacheLine);
}
INGOT_INLINE RowHeader& header_of(PreparedRows rows, int64_t row) {
  return *as<RowHeader>(rows.first + row * rows.stride);
}

/// Returns the sum of the squares.
INGOT_INLINE float copy_row(const Block& block, int64_t row, float* to) {
  const int64_t steps = block.steps;
  Floats even{};
  Floats odd{};
  for (int64_t tap = 0; tap < block.taps; ++tap, to += steps) {
    const auto* from = as<float>(block.pointers != nullptr ? block.pointers[tap * block.pointer_stride + row]
                                                           : block.input + row * block.input_stride);
    for_each_vector(steps, [&](int64_t k, int64_t count) INGOT_LAMBDA {
      const Floats x = load(from + k, count);
      store(to + k, x, count);
      const Floats sum = multiply_add(x, x, even);
      even = odd;
      odd = sum;
    });
  }
  return sum_of_lanes(even + odd);
}

/// Returns the sum of ±x₀x₁.
INGOT_INLINE float balance_row(float* row, int64_t depth, float scale) {
  static constexpr float kSigns[kPairedGroup] = {1, 0,  0, -1, 0, 0,  1, 0,  0, -1, 0, 0,  1, 0,  0, -1,
                                                 0, 0,  1, 0,  0, -1, 0, 0,  1, 0,  0, -1, 0, 0,  1, 0,
                                                 0, -1, 0, 0,  1, 0,  0, -1, 0, 0,  1, 0,  0, -1, 0, 0};
  const int64_t paired = depth - depth % kPairedSteps;
  Floats terms[3] = {};
  for (int64_t k = 0; k < depth; k += 3 * kWidth) {
    Floats x[4] = {};
    INGOT_UNROLL for (int v = 0; v < 3; ++v) {
      x[v] = load(row + k + v * kWidth) * scale;
      store(row + k + v * kWidth, x[v]);
      if (k + 3 * kWidth > paired) x[v] = fill_tail(x[v], paired - k - v * kWidth, 0.0F);
    }
    INGOT_UNROLL for (int v = 0; v < 3; ++v) {
#if INGOT_WIDTH == 16
      const Floats next =
          __builtin_shufflevector(x[v], x[v + 1], 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
#else
      const Floats next = __builtin_shufflevector(x[v], x[v + 1], 1, 2, 3, 4, 5, 6, 7, 8);
#endif
      terms[v] = multiply_add(x[v], next, terms[v]);
    }
  }
  return sum_of_lanes(terms[0] * load(kSigns) + terms[1] * load(kSigns + kWidth) +
                      terms[2] * load(kSigns + 2 * kWidth));
}

bool is_all_zero(const float* row, int64_t depth) {
  Floats any{};
  for_each_vector(depth,
                  [&](int64_t k, int64_t count) INGOT_LAMBDA { any = load(row + k, count) != 0 ? splat(1.0F) : any; });
  return largest_lane(any) == 0;
}

/// The steps that a tile multiplies at one time.
struct PairedChunk {
  PreparedRows rows;
  const float* column_terms;
  char* sums;
  int64_t first_step;
  bool is_last;
};

// Assembly fixes the order, as all registers are in use.
template <bool Subtracts>
INGOT_INLINE void add_pair(Floats& sum, Floats x0, Floats x1, Floats y0, Floats y1) {
  Floats left;
  Floats right;
  if constexpr (Subtracts) {
    asm volatile("vsubps %4, %3, %1\nvsubps %6, %5, %2\nvfnmadd231ps %1, %2, %0"
                 : "+v"(sum), "=&v"(left), "=&v"(right)
                 : "v"(x0), "v"(y1), "v"(x1), "v"(y0));
  } else {
    asm volatile("vaddps %4, %3, %1\nvaddps %6, %5, %2\nvfmadd231ps %1, %2, %0"
                 : "+v"(sum), "=&v"(left), "=&v"(right)
                 : "v"(x0), "v"(y1), "v"(x1), "v"(y0));
  }
}

template <int Rows, int Vectors>
void multiply_pairs_tile(const Block& block, const PairedChunk& chunk, int64_t row, int64_t column,
                         Prefetcher::Share share) {
  TileSums<float, Rows, Vectors> tile(block, row, column);
  tile.each([](Floats& sum) INGOT_LAMBDA { sum = Floats{}; });
  if (chunk.is_last) tile.prefetch_result(block);
  const float* x[Rows];
  INGOT_UNROLL for (int r = 0; r < Rows; ++r) x[r] = floats_of(chunk.rows, row + r) + chunk.first_step;
  const char* weights = block.weights + column / kPanelColumns * block.panel_stride;
  const int64_t vector_stride = kWidth == kPanelColumns ? block.panel_stride : kWidth * 4;
  const auto weight = [&](int step, int v)
                          INGOT_LAMBDA { return load(as<float>(weights + v * vector_stride + step * kCacheLine)); };
  const auto advance = [&](int steps) INGOT_LAMBDA {
    weights += steps * kCacheLine;
    INGOT_UNROLL for (const float*& each : x) {
      each += steps;
      asm("" : "+r"(each));  // or GCC keeps an offset for each row and step, more than there are registers
    }
  };
  const auto add_pairs = [&]<int Step>() INGOT_LAMBDA {
    Floats y0[Vectors];
    Floats y1[Vectors];
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
      y0[v] = weight(Step, v);
      y1[v] = weight(Step + 1, v);
    }
    INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
      const Floats x0 = splat(x[r][Step]);
      const Floats x1 = splat(x[r][Step + 1]);
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) add_pair<Step != 0>(tile.sums[r][v], x0, x1, y0[v], y1[v]);
    }
  };
  const auto add_plain = [&](int step) INGOT_LAMBDA {
    Floats y[Vectors];
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) y[v] = weight(step, v);
    INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
      const Floats own = splat(x[r][step]);
      INGOT_UNROLL for (int v = 0; v < Vectors;
                        ++v) asm volatile("vfmadd231ps %1, %2, %0" : "+v"(tile.sums[r][v]) : "v"(own), "v"(y[v]));
    }
  };
  const bool is_wide = share.is_wide(kPairedSteps);
  int64_t left = block.steps;
  for (; left >= kPairedSteps; left -= kPairedSteps, advance(kPairedSteps)) {
    add_pairs.template operator()<0>();
    add_plain(2);
    add_pairs.template operator()<3>();
    add_plain(5);
    share.fetch(kPairedSteps, is_wide);
  }
  for (; left > 0; --left, advance(1)) add_plain(0);

  INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
    if (row + r >= block.rows) tile.absent_rows |= 1U << r;
    if (!chunk.rows.are_all_balanced && header_of(chunk.rows, row + r).factor < 0) tile.absent_rows |= 1U << r;
  }
  if (chunk.first_step > 0) tile.add_earlier(chunk.sums);
  if (!chunk.is_last) {
    return tile.with_places(chunk.sums, kBlockColumns * 4,
                            [](Floats sum, float* at, int64_t) INGOT_LAMBDA { store(at, sum); });
  }
  tile.with_columns(chunk.column_terms, [](Floats& sum, Floats term) INGOT_LAMBDA { sum -= term; });
  INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
    const RowHeader header = header_of(chunk.rows, row + r);
    INGOT_UNROLL for (Floats& sum : tile.sums[r]) sum = (sum - header.term) * header.factor;
  }
  tile.finish(block);
}

template <int Rows>
auto tile_function(bool is_wide) {
  return is_wide ? multiply_pairs_tile<Rows, kPairedVectors> : multiply_pairs_tile<Rows, kPairedVectors - 1>;
}

/// A row that cannot be balanced was copied as it is.
void multiply_plainly(Block block, PreparedRows rows, int64_t row) {
  block.steps *= block.taps;
  block.rows = block.taps = 1;
  block.input = reinterpret_cast<const char*>(floats_of(rows, row));
  block.pointers = nullptr;
  block.zeros = block.next_weights = nullptr;
  block.result += row * block.result_stride;
  if (block.residual != nullptr) block.residual += row * block.result_stride;
  multiply(block);
}

}  // namespace

void prepare_rows(const Block& block, PreparedRows& rows) {
  const int64_t depth = block.taps * block.steps;
  bool are_all_balanced = true;
  float next_energy = copy_row(block, 0, floats_of(rows, 0));
  for (int64_t row = 0; row < block.rows; ++row) {
    const float mean_square = next_energy / static_cast<float>(depth);
    // One row ahead, so that nothing waits for the sum.
    if (row + 1 < block.rows) next_energy = copy_row(block, row + 1, floats_of(rows, row + 1));
    if (can_be_balanced(mean_square)) {
      const float scale = balancing_scale(mean_square);
      header_of(rows, row) = {balance_row(floats_of(rows, row), depth, scale), 1 / scale};
    } else {
      const bool is_zero = is_all_zero(floats_of(rows, row), depth);
      header_of(rows, row) = {0, is_zero ? 0.0F : -1.0F};
      are_all_balanced &= is_zero;
    }
  }
  rows.are_all_balanced = are_all_balanced;
}

void multiply_in_pairs(const Block& block, PreparedRows rows, const float* column_terms, char* sums) {
  const int64_t depth = block.taps * block.steps;
  const int64_t steps = round_up(ceil_div(depth, max(ceil_div(depth, kPairedChunk), 1)), kPairedSteps);
  const int64_t tiles = ceil_div(block.rows, kPairedTileRows);
  const int64_t taller_tiles = block.rows - tiles * (kPairedTileRows - 1);
  for (int64_t first = 0; first < depth; first += steps) {
    const PairedChunk chunk{rows, column_terms, sums, first, first + steps >= depth};
    Block part = block;
    part.taps = 1;
    part.steps = min(steps, depth - first);
    part.weights += first * kCacheLine;
    if (!chunk.is_last && block.next_weights != nullptr) part.next_weights = part.weights + steps * kCacheLine;
    Prefetcher prefetcher(part, tiles * ceil_div(block.columns, kPairedVectors * kWidth));
    for (int64_t column = 0; column < block.columns; column += kPairedVectors * kWidth) {
      const bool is_wide = block.columns - column > (kPairedVectors - 1) * kWidth;
      const auto taller = tile_function<kPairedTileRows>(is_wide);
      const auto shorter = tile_function<kPairedTileRows - 1>(is_wide);
      for (int64_t tile = 0, row = 0; tile < tiles; row += kPairedTileRows - (tile++ < taller_tiles ? 0 : 1))
        (tile < taller_tiles ? taller : shorter)(part, chunk, row, column, prefetcher.next_share(part));
    }
  }
  for (int64_t row = 0; row < block.rows && !rows.are_all_balanced; ++row) {
    if (header_of(rows, row).factor < 0) multiply_plainly(block, rows, row);
  }
}

}  // namespace ingot::cpu::INGOT_ISA
#endif
