#include "backends/cpu/plan/tiling.h"

#include <algorithm>

#include "backends/cpu/kernels/balance.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kInputBlockBytes = 384 << 10;
constexpr int64_t kFewWeightBytes = 8 << 10;
constexpr int64_t kCachedWeightBytes = 512 << 10;
constexpr int64_t kWinogradBlockBytes = 640 << 10;
constexpr double kProductsPerCycle = 30;
constexpr double kWeightBytesPerCycle = 9;

int64_t estimate(const Dim& dim, const AssumedSizes& typical) {
  return std::clamp<int64_t>(typical.of(dim), 1, int64_t{1} << 40);
}

/// Equal blocks of at most about `limit`, in whole register tiles.
Dim even_block(const Dim& total, int64_t limit) {
  const Dim blocks = max(ceil_div(total, limit), 1);
  return max(min(round_up(ceil_div(total, blocks), kMaxTileRows), round_up(limit, kMaxTileRows)), 1);
}

double winograd_cycles(const WinogradParams<Dim>& p, const AssumedSizes& typical) {
  const auto points = static_cast<double>(p.points().value());
  const auto tiles = static_cast<double>(estimate(p.tiles(), typical));
  const auto depth = static_cast<double>(p.depth.value());
  const auto steps = static_cast<double>(p.steps().value());
  const auto columns = static_cast<double>(p.columns.value());
  const double transforms = tiles * points * (depth + columns) / kPanelColumns * 3;
  return std::max(tiles / kProductsPerCycle, 4 / kWeightBytesPerCycle) * points * steps * columns + transforms;
}

}  // namespace

void choose_blocks(GemmParams<Dim>& p, const AssumedSizes& typical) {
  const Dim spread = p.is_balanced == 1 ? p.taps() : min(p.taps(), p.stride_y * p.stride_x);
  const int64_t row_bytes = estimate(p.tap_steps() * 4 * spread, typical);
  const int64_t weight_bytes = estimate(p.weight_bytes(), typical);
  // Weights that stay in the cache cost nothing to read again, so short blocks keep the rows in L1. With very few
  // weights, longer ones spread the cost of starting a block.
  const int64_t limit = weight_bytes <= kFewWeightBytes ? 96
                        : weight_bytes <= kCachedWeightBytes
                            ? (p.is_balanced == 1 ? 60 : 48)
                            : std::clamp<int64_t>(kInputBlockBytes / row_bytes, p.is_balanced == 1 ? 200 : 132, 264);
  p.block_rows = even_block(p.rows(), limit);
  // Each thread should read its own part of the larger operand. Balanced rows are prepared once for all columns.
  const bool has_large_weights = estimate(p.groups * p.weight_bytes(), typical) > kCachedWeightBytes;
  p.columns_first = has_large_weights && p.is_balanced == 0 ? is_less(p.rows(), kInputBlockBytes / row_bytes + 1) : 0;
}

bool suits_pairs(const GemmParams<Dim>& p, const AssumedSizes& typical) {
  // To prepare a row takes as long as this many of its columns, and to finish a sum as long as this many steps. Pairs
  // save a quarter of the time on a core of their own, and nothing on one that another thread keeps busy.
  constexpr double kColumnsPerRow = 19;
  constexpr double kStepsPerSum = 25;
  constexpr double kMostOverhead = 0.18;
  constexpr int64_t kMostDepth = 8192;
  // Under a wide window many taps are padding, which only plain sums skip.
  constexpr int64_t kMostDilation = 2;
  const int64_t depth = estimate(p.taps() * p.depth, typical);
  const double overhead =
      kColumnsPerRow / static_cast<double>(estimate(p.columns, typical)) + kStepsPerSum / static_cast<double>(depth);
  return p.element_size == 4 && p.batches == 1 && p.groups == 1 && overhead <= kMostOverhead && depth <= kMostDepth &&
         p.rows().bounds().max >= kLeastPairedRows && max(p.dilation_y, p.dilation_x).value() <= kMostDilation;
}

int64_t segment_for(const ReduceParams<Dim>& p, const AssumedSizes& typical) {
  constexpr int64_t kSegmentElements = 4 * kItemElements;
  constexpr int64_t kLeastRows = 64;
  constexpr int64_t kLeastSegments = 4;
  const int64_t rows = std::max(kSegmentElements / estimate(p.inner, typical), kLeastRows);
  return p.running == 0 && estimate(p.length, typical) >= rows * kLeastSegments ? rows : 0;
}

bool choose_winograd(WinogradParams<Dim>& p, const AssumedSizes& typical) {
  const int64_t depth = p.depth.value();
  const int64_t columns = p.columns.value();
  if (depth < kPanelColumns || columns < kPanelColumns) return false;
  p.tile = 2;
  const double small_tile = winograd_cycles(p, typical);
  p.tile = 4;
  const double large_tile = winograd_cycles(p, typical);
  // The larger tile would lose most of the digits of bf16.
  if (small_tile < large_tile || p.element_size == 2) p.tile = 2;
  const int64_t tile_bytes = p.points().value() * (p.steps().value() + kBlockColumns) * 4;
  p.block_tiles =
      even_block(p.tiles(), std::clamp<int64_t>(kWinogradBlockBytes / tile_bytes, 3 * kMaxTileRows, 5 * kMaxTileRows));
  const double direct = static_cast<double>(estimate(p.rows(), typical)) * 9 *
                        static_cast<double>(p.steps().value() * columns) / kProductsPerCycle;
  // Winograd's weights are larger, so a small gain is not worth it.
  return (p.tile == 2 ? small_tile : large_tile) < 0.8 * direct;
}

}  // namespace ingot::cpu
