// Computes one node's result from its OpDef, for constant folding and for the reference evaluator.
#pragma once

#include "core/ir/op_def.h"

namespace ingot {

/// For a node with one result and no regions. A composite op is computed through its decomposition.
Tensor evaluate_node(const Evaluation& evaluation);

/// The same for a node without symbolic sizes. Reads only the node's op, attributes and result type.
Tensor evaluate_static(const Node& node, std::span<const Tensor> inputs);

}  // namespace ingot
