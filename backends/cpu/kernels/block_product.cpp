// A few rows read the packed weights as they are. Many rows share a chunk that is expanded into the cache.
#include "backends/cpu/kernels/block_product.h"

#include "backends/cpu/kernels/block_weights.h"
#include "backends/cpu/kernels/byte_dot.h"
#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/round_rows.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

constexpr int64_t kFewRows = 3;
constexpr int kPanelVectors = kPanelColumns / kWidth;
constexpr int kRoundedRows = kWidth == 16 ? 6 : kIsNeon ? 4 : kWidth == 8 ? 3 : 2;
constexpr int kRoundedVectors = 2;

/// One row times integer weights is fastest in integers. Three digits of 8 bits, each of what the one before leaves,
/// hold as much of the input as f32 holds of the sum.
constexpr int kDigits = 3;

bool has_digits(const BlockProductParams<int64_t>& p) {
  return p.is_exact != 0 && p.rows == 1 && !kBlockFormats[p.format].is_float() &&
         ceil_div(p.depth, kChunkDepth) * kDigits * int64_t{sizeof(RoundedChunk)} <= kExpandedBytes;
}

struct BlockJob {
  const BlockProductParams<int64_t>& p;
  const Tile& tile;
  const char* input;
  const char* panels;
  int64_t panel_stride;
  char* expanded;
  float* sums;

  [[nodiscard]] int64_t panel_count() const { return ceil_div(tile.columns, kPanelColumns); }
  [[nodiscard]] int64_t depth_from(int64_t k) const { return min(kChunkDepth, p.depth - k); }
  [[nodiscard]] const RoundedChunk* rounded(int64_t k, int64_t row) const {
    return as<RoundedChunk>(input) + k / kChunkDepth * p.rows + tile.row + row;
  }
};

template <bool HasDot, int Rows, int Vectors, class Chunk>
INGOT_INLINE void accumulate(const Chunk& weights, const RoundedChunk* x, int64_t groups,
                             Floats (&sums)[Rows][Vectors]) {
  constexpr int kParts = kGroupDepth / Chunk::kGroup;
  constexpr int kSteps = 8 / kParts;
  // AVX2 can move a weight's sign to the input, and the magnitude that is left cannot overflow a pair's sum.
  constexpr bool kMovesSigns = !HasDot && kWidth == 8 && Chunk::kIsCentred && Rows > 1;
  using Dots = DotSums<HasDot, kMovesSigns ? 128 : Chunk::kLargest, kSteps>;
  for (int64_t group = 0; group < groups; ++group) {
    weights.prefetch(group);
    INGOT_UNROLL for (int half = 0; half < kParts; ++half) {
      const int64_t part = group * kParts + half;
      Dots dots[Rows][Vectors];
      INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
        INGOT_UNROLL for (auto& dot : dots[r]) dot =
            Dots(splat(Chunk::kHasMinimum || kMovesSigns ? 0 : x[r].corrections[part]));
      }
      INGOT_UNROLL for (int step = 0; step < kSteps; ++step) {
        Bits codes[Vectors];
        INGOT_UNROLL for (int v = 0; v < Vectors; ++v) codes[v] =
            weights.codes(group, half * kSteps + step, v * kWidth);
        INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
          const Int32s word = splat(x[r].words[group * 8 + half * kSteps + step]);
          INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
            if constexpr (kMovesSigns) {
              const Bits signs = codes[v] ^ 0x80808080;
              dots[r][v].add(step, byte_magnitudes(signs), with_byte_signs(word, signs));
            } else {
              dots[r][v].add(step, codes[v], word);
            }
          }
        }
      }
      INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Floats scale = weights.factor(part, 0, v * kWidth);
        INGOT_UNROLL for (int r = 0; r < Rows; ++r) {
          sums[r][v] =
              multiply_add(convert<float, int32_t>(dots[r][v].total()), scale * x[r].scales[group], sums[r][v]);
        }
        if constexpr (Chunk::kHasMinimum) {
          const Floats minimum = weights.factor(part, 1, v * kWidth);
          INGOT_UNROLL for (int r = 0; r < Rows; ++r) sums[r][v] =
              multiply_add(minimum, bit_cast<float>(x[r].corrections[part]), sums[r][v]);
        }
      }
    }
  }
}

/// The row's chunks lie `stride` apart, and each is the sum of `Digits` that follow each other.
template <bool HasDot, BlockFormat Format, int Digits = 1>
void integer_row(const BlockJob& job, const char* panel, const RoundedChunk* x, int64_t stride, float* result) {
  Floats sums[Digits][kPanelVectors] = {};
  for (int64_t k = 0; k < job.p.depth; k += kChunkDepth, panel += PackedChunk<Format>::kBytes, x += stride) {
    const int64_t groups = job.depth_from(k) / kGroupDepth;
    accumulate<HasDot>(PackedChunk<Format>(panel, groups), x, groups, sums);
  }
  INGOT_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
    INGOT_UNROLL for (int digit = Digits - 1; digit > 0; --digit) sums[digit - 1][v] += sums[digit][v];
    store(result + v * kWidth, sums[0][v]);
  }
}

/// Rows and columns past the tile's are computed too, and never read.
template <bool HasDot, class Chunk>
void integer_tiles(const BlockJob& job, int64_t k) {
  const int64_t groups = job.depth_from(k) / kGroupDepth;
  for (int64_t row = 0; row < job.tile.rows; row += kRoundedRows) {
    const RoundedChunk* x = job.rounded(k, row);
    for (int column = 0; column < job.tile.columns; column += kRoundedVectors * kWidth) {
      float* result = job.sums + row * kBlockColumns + column;
      Floats sums[kRoundedRows][kRoundedVectors];
      INGOT_UNROLL for (int r = 0; r < kRoundedRows; ++r) {
        INGOT_UNROLL for (int v = 0; v < kRoundedVectors; ++v) sums[r][v] =
            k == 0 ? Floats{} : load(result + r * kBlockColumns + v * kWidth);
      }
      accumulate<HasDot>(
          Chunk{as<ExpandedPanel>(job.expanded) + column / kPanelColumns, static_cast<int>(column % kPanelColumns)}, x,
          groups, sums);
      INGOT_UNROLL for (int r = 0; r < kRoundedRows; ++r) {
        INGOT_UNROLL for (int v = 0; v < kRoundedVectors; ++v)
            store(result + r * kBlockColumns + v * kWidth, sums[r][v]);
      }
    }
  }
}

template <BlockFormat Format>
void float_row(const BlockJob& job, const char* panel, int64_t row, float* result) {
  constexpr int kChains = 4;
  constexpr int64_t kPrefetchDistance = 4096;
  const float* x = as<float>(job.input) + (job.tile.row + row) * job.p.depth;
  Floats sums[kChains][kPanelVectors] = {};
  const auto add = [&](int chain, int64_t k) INGOT_LAMBDA {
    const auto* weights = as<FloatWeight<Format>>(panel) + k * kPanelColumns;
    if (chain % 2 == 0) __builtin_prefetch(weights + kPrefetchDistance / 2, 0, 2);
    INGOT_UNROLL for (int v = 0; v < kPanelVectors; ++v) sums[chain][v] =
        multiply_add(load_floats<Format>(weights + v * kWidth), x[k], sums[chain][v]);
  };
  int64_t k = 0;
  for (; k + kChains <= job.p.depth; k += kChains) {
    INGOT_UNROLL for (int chain = 0; chain < kChains; ++chain) add(chain, k + chain);
  }
  for (; k < job.p.depth; ++k) add(0, k);
  INGOT_UNROLL for (int v = 0; v < kPanelVectors; ++v)
      store(result + v * kWidth, sums[0][v] + sums[1][v] + (sums[2][v] + sums[3][v]));
}

template <BlockFormat Format>
INGOT_INLINE void dequantize_chunk(const char* chunk, int64_t groups, float* to) {
  using Chunk = PackedChunk<Format>;
  const Chunk weights(chunk, groups);
  for (int64_t group = 0; group < groups; ++group) {
    weights.prefetch(group);
    for (int lane = 0; lane < kPanelColumns; lane += kWidth) {
      INGOT_UNROLL for (int step = 0; step < 8; ++step) {
        const int64_t part = group * (kGroupDepth / Chunk::kGroup) + step * 4 / Chunk::kGroup;
        const Floats zero = weights.zero_points(part, lane);
        const Floats scale = weights.factor(part, 0, lane);
        const Bits codes = weights.codes(group, step, lane);
        INGOT_UNROLL for (int k = 0; k < 4; ++k) {
          store(to + (group * kGroupDepth + step * 4 + k) * kPanelColumns + lane,
                (convert<float, int32_t>(Int32s(codes >> 8 * k & 0xFF)) - zero) * scale);
        }
      }
    }
  }
}

template <BlockFormat Format>
void float_tiles(const BlockJob& job, int64_t k) {
  const int64_t steps = job.depth_from(k);
  for (int64_t panel = 0; panel < job.panel_count(); ++panel) {
    const char* weights = job.panels + panel * job.panel_stride;
    float* to = as<float>(job.expanded) + panel * kChunkDepth * kPanelColumns;
    if constexpr (info(Format).is_float()) {
      const auto* from = as<FloatWeight<Format>>(weights) + k * kPanelColumns;
      for (int64_t i = 0; i < steps * kPanelColumns; i += kWidth) store(to + i, load_floats<Format>(from + i));
    } else {
      dequantize_chunk<Format>(weights + k / kChunkDepth * PackedChunk<Format>::kBytes, steps / kGroupDepth, to);
    }
  }
  auto* sums = reinterpret_cast<char*>(job.sums);
  multiply({.rows = job.tile.rows,
            .columns = job.tile.columns,
            .steps = steps,
            .input = job.input + (job.tile.row * job.p.depth + k) * 4,
            .input_stride = job.p.depth * 4,
            .weights = job.expanded,
            .panel_stride = kChunkDepth * kCacheLine,
            .earlier_sums = k == 0 ? nullptr : sums,
            .result = sums,
            .result_stride = kBlockColumns * 4});
}

template <bool HasDot, BlockFormat Format>
void run(const BlockJob& job) {
  constexpr BlockInfo kInfo = info(Format);
  if constexpr (kInfo.can_be_exact() && !kInfo.is_float()) {
    for (int64_t panel = 0; has_digits(job.p) && panel < job.panel_count(); ++panel) {
      integer_row<HasDot, Format, kDigits>(job, job.panels + panel * job.panel_stride, as<RoundedChunk>(job.expanded),
                                           kDigits, job.sums + panel * kPanelColumns);
    }
    for (int64_t k = 0; job.p.is_exact != 0 && !has_digits(job.p) && k < job.p.depth; k += kChunkDepth)
      float_tiles<Format>(job, k);
    if (job.p.is_exact != 0 && job.p.depth > 0) return;
  }
  if (job.tile.rows <= kFewRows || job.p.depth == 0) {
    for (int64_t panel = 0; panel < job.panel_count(); ++panel) {
      for (int64_t row = 0; row < job.tile.rows; ++row) {
        float* result = job.sums + row * kBlockColumns + panel * kPanelColumns;
        if constexpr (kInfo.is_float()) {
          float_row<Format>(job, job.panels + panel * job.panel_stride, row, result);
        } else {
          integer_row<HasDot, Format>(job, job.panels + panel * job.panel_stride, job.rounded(0, row), job.p.rows,
                                      result);
        }
      }
    }
    return;
  }
  for (int64_t k = 0; k < job.p.depth; k += kChunkDepth) {
    if constexpr (kInfo.is_float()) {
      float_tiles<Format>(job, k);
    } else {
      const char* chunk = job.panels + k / kChunkDepth * PackedChunk<Format>::kBytes;
      for (int64_t panel = 0; panel < job.panel_count(); ++panel) {
        expand<Format>(chunk + panel * job.panel_stride, job.depth_from(k) / kGroupDepth,
                       as<ExpandedPanel>(job.expanded)[panel]);
      }
      integer_tiles<
          HasDot, ExpandedChunk<kInfo.group, kInfo.has_minimum, kInfo.largest_code(), PackedChunk<Format>::kIsCentred>>(
          job, k);
    }
  }
}

}  // namespace

void prepare_block_sums(const BlockProductParams<int64_t>& p, Operands at, char* expanded) {
  if (!has_digits(p)) return;
  const BlockInfo format = kBlockFormats[p.format];
  for (int64_t k = 0; k < p.depth; k += kGroupDepth) {
    round_into<kDigits>(as<RoundedChunk>(expanded) + k / kChunkDepth * kDigits, k % kChunkDepth / kGroupDepth,
                        as<float>(at[0]) + k, format);
  }
}

bool block_sums(const BlockProductParams<int64_t>& p, Operands at, const Tile& tile, char* expanded, float* sums) {
  const int64_t stride = panel_bytes(p.format, p.depth);
  const auto expert_of = [&](int64_t row) { return p.experts == 0 ? 0 : as<int64_t>(at[2])[tile.row + row]; };
  // A stretch may write past its rows, but only where later ones then write.
  for (int64_t first = 0, end = 0; first < tile.rows; first = end) {
    const int64_t expert = expert_of(first);
    if (expert < 0 || expert >= max(p.experts, 1)) return false;
    end = p.experts == 0 ? tile.rows : first + 1;
    while (end < tile.rows && expert_of(end) == expert) ++end;
    const Tile stretch{0, tile.row + first, end - first, tile.column, tile.columns};
    const char* panels = at[1] + expert * p.matrix_bytes() + tile.column / kPanelColumns * stride;
    const BlockJob job{p, stretch, at[0], panels, stride, expanded, sums + first * kBlockColumns};
    with_format(p.format, [&](auto format) INGOT_LAMBDA {
      if constexpr (kMayHaveDot && !info(format.value).is_float()) {
        if (has_dot()) return run<true, format.value>(job);
      }
      run<false, format.value>(job);
    });
  }
  return true;
}

}  // namespace ingot::cpu::INGOT_ISA
