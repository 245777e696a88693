#pragma once

#include <cstdint>

namespace ingot::cpu {

/// How a weight's bytes are arranged. Tapes store the name, so a name always stands for the same arrangement: to change
/// one, rename it, and add a conversion from the old name to backends/tape/repack.cpp.
enum class Layout : uint8_t {
  /// A dense, row-major tensor, or bytes that no kernel reads.
  plain,
  /// Matrices cut into panels of kPanelColumns columns, as pack_panel() writes them.
  panels,
  /// Filters as [taps, channels] of f32 or i32.
  depthwise_taps,
  /// Transformed 3×3 filters: panels for each block of kBlockColumns columns, and within it each point.
  winograd_panels,
  /// GGUF blocks, regrouped into panels as chunk_bytes() describes.
  block_panels,
  /// The tables of decision trees, as tree_params.h describes them.
  tree_nodes,
};

inline constexpr const char* kLayoutNames[] = {"plain",           "panels",       "depthwise_taps",
                                               "winograd_panels", "block_panels", "tree_nodes"};

constexpr const char* name_of(Layout layout) { return kLayoutNames[static_cast<int>(layout)]; }

}  // namespace ingot::cpu
