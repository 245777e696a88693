#include "backends/cpu/plan/tiling.h"

#include <algorithm>

namespace ingot::cpu {
namespace {

constexpr int64_t kInputBlockBytes = 384 << 10;
constexpr int64_t kCachedWeightBytes = 512 << 10;
constexpr int64_t kWinogradBlockBytes = 640 << 10;
constexpr int64_t kLeastItems = 8;
constexpr double kProductsPerCycle = 30;
constexpr double kWeightBytesPerCycle = 9;

int64_t most(const Dim& dim) { return std::clamp<int64_t>(dim.bounds().max, 1, int64_t{1} << 40); }

/// Equal blocks of at most about `limit`, in whole register tiles. More than one make an even number, for two threads.
Dim even_block(const Dim& total, int64_t limit) {
  Dim blocks = max(ceil_div(total, limit), 1);
  if (blocks.is_static() && blocks != 1) blocks = round_up(blocks, 2);
  return max(min(round_up(ceil_div(total, blocks), kMaxTileRows), round_up(limit, kMaxTileRows)), 1);
}

double winograd_cycles(const WinogradParams<Dim>& p) {
  const auto points = static_cast<double>(p.points().value());
  const auto tiles = static_cast<double>(most(p.tiles()));
  const auto depth = static_cast<double>(p.depth.value());
  const auto columns = static_cast<double>(p.columns.value());
  const double transforms = tiles * points * (depth + columns) / kPanelColumns * 3;
  return std::max(tiles / kProductsPerCycle, 4 / kWeightBytesPerCycle) * points * depth * columns + transforms;
}

}  // namespace

void choose_blocks(GemmParams<Dim>& p) {
  const int64_t row_bytes = most(p.tap_steps() * 4 * min(p.taps(), p.stride_y * p.stride_x));
  const int64_t weight_bytes = most(p.weight_bytes());
  const int64_t column_blocks = most(p.batches * p.groups * ceil_div(p.columns, kBlockColumns));
  // Weights that stay in the cache cost nothing to read again, so short blocks keep the rows in L1.
  int64_t limit = weight_bytes <= kCachedWeightBytes ? 48 : std::clamp<int64_t>(kInputBlockBytes / row_bytes, 132, 264);
  limit = std::min(limit, std::max(most(p.rows()) * column_blocks / kLeastItems, 4 * kMaxTileRows));
  p.block_rows = even_block(p.rows(), limit);
  // Each thread should read its own part of the larger operand.
  const bool has_large_weights = most(p.groups * p.weight_bytes()) > kCachedWeightBytes;
  p.columns_first = has_large_weights && most(p.rows()) <= kInputBlockBytes / row_bytes ? 1 : 0;
}

bool choose_winograd(WinogradParams<Dim>& p) {
  const int64_t depth = p.depth.value();
  const int64_t columns = p.columns.value();
  if (depth < kPanelColumns || columns < kPanelColumns) return false;
  p.tile = 2;
  const double small_tile = winograd_cycles(p);
  p.tile = 4;
  const double large_tile = winograd_cycles(p);
  if (small_tile < large_tile) p.tile = 2;
  const int64_t tile_bytes = p.points().value() * (depth + kBlockColumns) * 4;
  p.block_tiles =
      even_block(p.tiles(), std::clamp<int64_t>(kWinogradBlockBytes / tile_bytes, 3 * kMaxTileRows, 5 * kMaxTileRows));
  const double direct =
      static_cast<double>(most(p.rows())) * 9 * static_cast<double>(depth * columns) / kProductsPerCycle;
  // Winograd's weights are larger, so a small gain is not worth it.
  return std::min(small_tile, large_tile) < 0.8 * direct;
}

}  // namespace ingot::cpu
