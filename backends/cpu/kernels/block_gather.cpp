#include "backends/cpu/kernels/block_gather.h"

#include "backends/cpu/kernels/block_weights.h"
#include "backends/cpu/kernels/gather.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

void decode_column(const BlockInfo& format, const ExpandedPanel& panel, int64_t lane, int64_t depth, float* to) {
  for (int64_t part = 0, k = 0; k < depth; ++part) {
    const float scale = panel.factors[0][part][lane];
    const float minimum = format.has_minimum ? panel.factors[1][part][lane] : 0;
    for (const int64_t end = k + format.group; k < end; ++k) {
      const auto code = static_cast<int>(panel.codes[k / 4][lane] >> k % 4 * 8 & 0xFF);
      to[k] = scale * static_cast<float>(code - format.offset) - minimum;
    }
  }
}

template <BlockFormat Format>
void gather_column(const char* panel, int64_t lane, int64_t depth, ExpandedPanel& expanded, float* to) {
  if constexpr (info(Format).is_float()) {
    for (int64_t k = 0; k < depth; k += kWidth) {
      FloatWeight<Format> stored[kWidth];
      store(stored, load_strided(as<FloatWeight<Format>>(panel) + k * kPanelColumns + lane, kPanelColumns, depth - k));
      store(to + k, load_floats<Format>(stored), depth - k);
    }
  } else {
    for (int64_t k = 0; k < depth; k += kChunkDepth, panel += chunk_bytes(info(Format), kChunkDepth)) {
      expand<Format>(panel, min(kChunkDepth, depth - k) / kGroupDepth, expanded);
      decode_column(info(Format), expanded, lane, min(kChunkDepth, depth - k), to + k);
    }
  }
}

}  // namespace

void block_gather(const BlockGatherParams<int64_t>& p, Operands at, Work& work) {
  for (int64_t item; work.next(item);) {
    int64_t column = as<int64_t>(at[2])[item];
    if (!resolve_index(column, p.columns, work)) continue;
    const char* panel = at[1] + column / kPanelColumns * panel_bytes(p.format, p.depth);
    with_format(p.format, [&](auto format) INGOT_LAMBDA {
      gather_column<format.value>(panel, column % kPanelColumns, p.depth, *as<ExpandedPanel>(work.scratch),
                                  as<float>(at[0]) + item * p.depth);
    });
  }
}

}  // namespace ingot::cpu::INGOT_ISA
