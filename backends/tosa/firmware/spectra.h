#pragma once

#include "backends/tosa/lowering.h"

namespace ingot::tosa {

/// The nodes that take a spectrum of an input: a linear transform, its power, and the roots, filter banks and
/// logarithms after that. Quiet bands lie many decades below loud ones, and 8-bit weights leak one into the other.
std::vector<const Node*> spectrum_nodes(const Graph& graph, const Constants& constants);

}  // namespace ingot::tosa
