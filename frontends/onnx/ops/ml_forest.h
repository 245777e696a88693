// From the trees of `ai.onnx.ml`, with their many kinds of comparison, to the IR's `forest`.
#pragma once

#include "frontends/onnx/call.h"

namespace ingot::onnx_import {

/// The first seven are in the order of TreeEnsemble's numbers for them.
enum class Split { at_most, below, at_least, above, equal, unequal, member, leaf };
/// In the same way.
enum class Aggregate { average, sum, min, max };

struct SourceNode {
  Split split = Split::leaf;
  int64_t feature = 0;
  /// The threshold, or the members of the set.
  std::vector<double> values = {};
  /// Indices among all nodes.
  int64_t if_true = 0, if_false = 0;
  bool is_nan_true = false;
  /// Of a leaf: each target with its weight.
  std::vector<std::pair<int64_t, double>> votes = {};
};

struct SourceTrees {
  std::vector<SourceNode> nodes;
  Ints roots;
  int64_t targets = 0;
};

/// [rows, targets], of the type of `x`.
Val aggregated_trees(Val x, const SourceTrees& trees, Aggregate aggregate);

}  // namespace ingot::onnx_import
