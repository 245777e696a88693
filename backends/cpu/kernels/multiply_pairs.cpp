#include "backends/cpu/kernels/multiply_pairs.h"

#include "backends/cpu/kernels/balance.h"
#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/tile_sums.h"

#ifdef INGOT_AVX512
namespace ingot::cpu::INGOT_ISA {
namespace {

/// The sums start again from zero after about this many steps, which keeps their rounding errors small.
constexpr int64_t kPairedChunk = 8 * kPairedGroup;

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
  constexpr Floats kSigns[] = {{1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1},
                               {0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0},
                               {0, -1, 0, 0, 1, 0, 0, -1, 0, 0, 1, 0, 0, -1, 0, 0}};
  const int64_t paired = depth - depth % kPairedSteps;
  Floats terms[3] = {};
  for (int64_t k = 0; k < depth; k += kPairedGroup) {
    Floats x[4] = {};
    INGOT_UNROLL for (int v = 0; v < 3; ++v) {
      x[v] = load(row + k + v * kWidth) * scale;
      store(row + k + v * kWidth, x[v]);
      if (k + kPairedGroup > paired) x[v] = fill_tail(x[v], paired - k - v * kWidth, 0.0F);
    }
    INGOT_UNROLL for (int v = 0; v < 3; ++v) {
      const Floats next =
          __builtin_shufflevector(x[v], x[v + 1], 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
      terms[v] = multiply_add(x[v], next, terms[v]);
    }
  }
  return sum_of_lanes(terms[0] * kSigns[0] + terms[1] * kSigns[1] + terms[2] * kSigns[2]);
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

// Assembly fixes the order, as all 32 registers are in use.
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
void multiply_pairs_tile(const Block& block, const PairedChunk& chunk, int64_t row, Prefetcher::Share share) {
  TileSums<float, Rows, Vectors> tile(block, row, 0);
  tile.each([](Floats& sum) INGOT_LAMBDA { sum = Floats{}; });
  if (chunk.is_last) tile.prefetch_result(block);
  const float* x = floats_of(chunk.rows, row) + chunk.first_step;
  const int64_t row_stride = chunk.rows.stride / 4;
  const char* weights = block.weights;
  const int64_t panel_stride = block.panel_stride;
  const auto weight = [&](int step, int v)
                          INGOT_LAMBDA { return load(as<float>(weights + v * panel_stride + step * kCacheLine)); };
  const auto add_pairs = [&]<int Step>() INGOT_LAMBDA {
    Floats y0[Vectors];
    Floats y1[Vectors];
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
      y0[v] = weight(Step, v);
      y1[v] = weight(Step + 1, v);
    }
    INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
      const Floats x0 = splat(x[r * row_stride + Step]);
      const Floats x1 = splat(x[r * row_stride + Step + 1]);
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) add_pair<Step != 0>(tile.sums[r][v], x0, x1, y0[v], y1[v]);
    }
  };
  const auto add_plain = [&](int step) INGOT_LAMBDA {
    Floats y[Vectors];
    INGOT_UNROLL for (int v = 0; v < Vectors; ++v) y[v] = weight(step, v);
    INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
      const Floats own = splat(x[r * row_stride + step]);
      INGOT_UNROLL for (int v = 0; v < Vectors;
                        ++v) asm volatile("vfmadd231ps %1, %2, %0" : "+v"(tile.sums[r][v]) : "v"(own), "v"(y[v]));
    }
  };
  const bool is_wide = share.is_wide(kPairedSteps);
  const float* const end = x + block.steps;
  for (; x + kPairedSteps <= end; x += kPairedSteps, weights += kPairedSteps * kCacheLine) {
    add_pairs.template operator()<0>();
    add_plain(2);
    add_pairs.template operator()<3>();
    add_plain(5);
    share.fetch(kPairedSteps, is_wide);
  }
  for (; x < end; ++x, weights += kCacheLine) add_plain(0);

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
  const int64_t tiles = ceil_div(block.rows, kPairedRows);
  const int64_t taller_tiles = block.rows - tiles * (kPairedRows - 1);
  const bool is_wide = block.columns > 3 * kWidth;
  const auto taller = is_wide ? multiply_pairs_tile<kPairedRows, 4> : multiply_pairs_tile<kPairedRows, 3>;
  const auto shorter = is_wide ? multiply_pairs_tile<kPairedRows - 1, 4> : multiply_pairs_tile<kPairedRows - 1, 3>;
  for (int64_t first = 0; first < depth; first += steps) {
    const PairedChunk chunk{rows, column_terms, sums, first, first + steps >= depth};
    Block part = block;
    part.taps = 1;
    part.steps = min(steps, depth - first);
    part.weights += first * kCacheLine;
    if (!chunk.is_last && block.next_weights != nullptr) part.next_weights = part.weights + steps * kCacheLine;
    Prefetcher prefetcher(part, tiles);
    for (int64_t tile = 0, row = 0; tile < tiles; row += tile++ < taller_tiles ? kPairedRows : kPairedRows - 1)
      (tile < taller_tiles ? taller : shorter)(part, chunk, row, prefetcher.next_share(part));
  }
  for (int64_t row = 0; row < block.rows && !rows.are_all_balanced; ++row) {
    if (header_of(rows, row).factor < 0) multiply_plainly(block, rows, row);
  }
}

}  // namespace ingot::cpu::INGOT_ISA
#endif
