// Writes the layout that chunk_bytes() describes.
#include "backends/cpu/plan/block_packing.h"

#include <cstring>

#include "core/support/blocks.h"
#include "core/support/fail.h"

namespace ingot::cpu {
namespace {

using Line = uint32_t[kPanelColumns];

/// Adds `width` bits, from bit `from` up, of each of 32 codes to a column of a plane.
void add_plane(const uint8_t* codes, int from, int width, Line* plane, int64_t lane) {
  const uint32_t mask = 0x01010101U * ((1U << width) - 1);
  for (int shift = 0; width > 0 && shift < 8; shift += width) {
    for (int line = 0; line < width; ++line) {
      uint32_t word = 0;
      std::memcpy(&word, codes + (shift + line) * 4, sizeof word);
      plane[line][lane] |= (word >> from & mask) << shift;
    }
  }
}

void add_chunk_with_zero_points(BlockFormat format, const uint8_t* blocks, int64_t depth, Line* lines, int64_t lane) {
  const BlockInfo& kind = info(format);
  auto* factors = reinterpret_cast<uint8_t*>(lines + depth / kGroupDepth * kind.bits);
  uint8_t codes[kChunkDepth];
  BlockParts parts;
  for (int64_t k = 0; k < depth; k += kind.length, blocks += kind.bytes, factors += kZeroPointGroupBytes) {
    split_block(format, blocks, parts);
    std::memcpy(codes + k, parts.codes, kind.length);
    std::memcpy(factors + lane * 4, &parts.wide_scale, 4);
    factors[kPanelColumns * 4 + lane] = parts.zero_point;
  }
  for (int64_t k = 0; k < depth; k += kGroupDepth, lines += kind.bits) add_plane(codes + k, 0, kind.bits, lines, lane);
}

void add_chunk(BlockFormat format, const uint8_t* blocks, int64_t depth, char* chunk, int64_t lane) {
  const BlockInfo& kind = info(format);
  const int low = low_bits(kind);
  auto* lines = reinterpret_cast<Line*>(chunk);
  auto* halves = reinterpret_cast<uint16_t*>(lines + depth / kGroupDepth * kind.bits) + lane;
  BlockParts parts;
  if (kind.has_zero_points()) return add_chunk_with_zero_points(format, blocks, depth, lines, lane);
  for (int64_t k = 0; k < depth; k += kind.length, blocks += kind.bytes) {
    split_block(format, blocks, parts);
    for (int64_t first = 0; first < kind.length; first += kGroupDepth, lines += kind.bits) {
      add_plane(parts.codes + first, 0, low, lines, lane);
      add_plane(parts.codes + first, low, kind.bits - low, lines + low, lane);
    }
    halves[0] = parts.scale;
    if (kind.has_minimum) halves[kPanelColumns] = parts.minimum;
    halves += (kind.has_minimum ? 2 : 1) * kPanelColumns;
  }
  if (!kind.has_two_levels()) return;
  auto* factors = reinterpret_cast<int8_t*>(lines + 1) + lane;
  for (int group = 0; group < kind.length / kind.group; ++group) {
    factors[0] = parts.scales[group];
    if (kind.has_minimum) factors[kPanelColumns] = parts.minima[group];
    factors += (kind.has_minimum ? 2 : 1) * kPanelColumns;
  }
}

void add_column(BlockFormat format, const uint8_t* row, int64_t depth, char* panel, int64_t lane) {
  const BlockInfo& kind = info(format);
  if (kind.is_float()) {
    for (int64_t k = 0; k < depth; ++k)
      std::memcpy(panel + (k * kPanelColumns + lane) * kind.bytes, row + k * kind.bytes, kind.bytes);
    return;
  }
  for (int64_t k = 0; k < depth; k += kChunkDepth, panel += chunk_bytes(kind, kChunkDepth)) {
    add_chunk(format, row + k / kind.length * kind.bytes, min(kChunkDepth, depth - k), panel, lane);
  }
}

}  // namespace

View packed_blocks(Planner& planner, const Value* blocks, BlockFormat format) {
  const BindingPtr constant = planner.binding(blocks);
  if (!constant) unsupported("its blocks of weights must be constant");
  const Ints shape = to_ints(blocks->type.shape);
  const int64_t matrices = shape.size() > 2 ? shape[0] : 1;
  const int64_t columns = shape.end()[-2];
  const int64_t row_bytes = shape.back();
  const int64_t depth = weights_in(format, row_bytes);
  if (!holds_whole_blocks(static_cast<int64_t>(format), depth)) unsupported("its rows must be multiples of 32");
  const int64_t bytes = panel_bytes(static_cast<int64_t>(format), depth);
  const int64_t panels = ceil_div(columns, kPanelColumns);
  const auto write = [=](const ByteSink& sink) {
    const Tensor all = constant->load();
    for (int64_t index = 0; index < matrices * panels; ++index) {
      const int64_t first = index % panels * kPanelColumns;
      const uint8_t* rows = all.data<uint8_t>() + (index / panels * columns + first) * row_bytes;
      std::string panel(bytes, '\0');
      for (int64_t lane = 0; lane < min(kPanelColumns, columns - first); ++lane)
        add_column(format, rows + lane * row_bytes, depth, panel.data(), lane);
      sink(panel);
    }
  };
  return {.buffer = planner.weight(constant, Layout::block_panels, info(format).name, matrices * panels * bytes, write),
          .dtype = DType::u8};
}

}  // namespace ingot::cpu
