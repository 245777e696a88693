// Rough measures of a node's work, for weighing one part of a model against another.
#pragma once

#include "core/ir/graph.h"

namespace ingot::quant {

/// 0 unless its sizes are fixed.
double elements_of(const Type& type);
/// Those of a product, or of the products in one turn of a loop; 0 for other nodes.
double multiplications(const Node& node);

}  // namespace ingot::quant
