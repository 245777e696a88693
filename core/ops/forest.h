// Ensembles of decision trees.
#pragma once

#include "core/ops/ops.h"

namespace ingot {

/// A row of the `forest` op's nodes. Children come after their parents, and may have several.
struct TreeNode {
  /// kLeaf, or the column of the input that is compared with the node's threshold.
  int32_t feature;
  /// The next node if the value is at most the threshold. Of a leaf, its row among the leaves' values.
  int32_t at_most;
  int32_t otherwise;
  /// Whether a NaN goes to `at_most`.
  int32_t takes_nan;

  static constexpr int32_t kLeaf = -1;
};

/// A row of its trees.
struct Tree {
  int32_t root;
  /// Where its leaf's values start among the columns of the result.
  int32_t first_column;
};

/// The op's operands after the input.
struct Forest {
  Tensor thresholds;  // [nodes], of the input's type
  Tensor nodes;       // i32[nodes, 4]
  Tensor trees;       // i32[trees, 2]
  Tensor leaves;      // [rows, width], of the input's type
  int64_t columns;

  [[nodiscard]] std::span<const TreeNode> node_rows() const {
    return {nodes.data<TreeNode>(), static_cast<size_t>(nodes.shape()[0])};
  }
  [[nodiscard]] std::span<const Tree> tree_rows() const {
    return {trees.data<Tree>(), static_cast<size_t>(trees.shape()[0])};
  }
  /// Refuses an index that is out of range, and a child that comes before its parent.
  void check(int64_t features) const;
};

/// For each row of `x`, which is f32 or f64, adds up the leaves that it reaches, in the trees' order: [rows, columns].
Val forest(Val x, const Forest& model);

}  // namespace ingot
