// What the forest kernel takes, and how its trees are packed.
#pragma once

#include <type_traits>

#include "backends/cpu/kernels/fields.h"

namespace ingot::cpu {

/// How many walks through trees are interleaved, so that their loads overlap.
inline constexpr int64_t kTreeLanes = 8;

/// Features and thresholds are compared as unsigned integers, their keys, which are in the numbers' order. That takes
/// no branch, and lets a NaN be above or below all numbers.
template <class Real>
struct TreeKeys {
  using Key = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  static constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  static constexpr Key kNanBelow = 0, kBelowNumbers = 1;
  static constexpr Key kNanAbove = ~Key{0} << (sizeof(Real) == 4 ? 23 : 52);
  /// A leaf's threshold is this plus its row of values. No key is above that, so a walk that reaches a leaf stays
  /// there.
  static constexpr Key kLeaf = kNanAbove;

  static constexpr Key of(Real value, Key if_nan) {
    const Key bits = __builtin_bit_cast(Key, value);
    const Key magnitude = bits & ~kSign;
    const Key key = kSign - 1 + ((bits & kSign) != 0 ? 0 - magnitude : magnitude);
    return magnitude > (kNanAbove & ~kSign) ? if_nan : key;
  }
};

/// A node in the layout `tree_nodes`, for keys of 4 or 8 bytes.
template <class Key>
struct PackedNode {
  using Index = std::conditional_t<sizeof(Key) == 4, uint16_t, uint32_t>;
  Key threshold;
  /// The offset in bytes of its key among those of one row.
  Index key_offset;
  /// The next node, counted from the root, if the key is at most the threshold; else it is the one after that.
  Index child;
};

struct PackedTree {
  uint32_t root, depth, first_column;
};

/// Adds up the leaves of `trees` for each row. `sources` has a u32 for each of `keys`: twice its feature, plus 1 if a
/// NaN is below all thresholds. `key_room` and `tree_room` are powers of two that mask the nodes' indices, and `nodes`
/// ends with that much room after the last root.
template <class I>
struct ForestParams {
  INGOT_FIELDS(element_size, key_size, rows, features, keys, key_room, trees, tree_room, node_count, leaf_rows, width,
               columns, block_rows)
  static constexpr Operand kOperands[] = {{"result"},
                                          {"input"},
                                          {"nodes", Layout::tree_nodes},
                                          {"trees", Layout::tree_nodes},
                                          {"sources", Layout::tree_nodes},
                                          {"leaves"}};
  I work() const { return ceil_div(rows, block_rows); }
  I cost() const { return rows * (trees * 16 + keys * 4); }
  I scratch() const { return round_up(block_rows, kTreeLanes) * key_room * key_size; }
  std::array<I, 6> footprint() const {
    return {rows * columns * element_size,
            rows * features * element_size,
            node_count * key_size * 2,
            trees * 12,
            keys * 4,
            leaf_rows * width * element_size};
  }
  bool is_valid() const {
    const auto is_power_of_two = [](int64_t size) { return size > 0 && (size & (size - 1)) == 0; };
    return (element_size == 4 || element_size == 8) && (key_size == 8 || key_size == element_size) &&
           is_power_of_two(key_room) && is_power_of_two(tree_room) && keys <= key_room && tree_room <= node_count &&
           (keys == 0 || features > 0) && leaf_rows > 0 && width <= columns && block_rows > 0;
  }
};

}  // namespace ingot::cpu
