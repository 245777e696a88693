// Several outputs as one tensor, for runtimes that hand back one buffer. The elements are not rescaled, so each
// output keeps its own scale and zero point.
#pragma once

#include "core/tosa/graph.h"

namespace ingot::tosa {

/// Flattens the outputs, concatenates them, and returns the element type. Integers of mixed widths become i32. So do
/// 16-bit ones, which CONCAT takes only with an extension.
DType pack_outputs(Block& block, const std::string& name);

/// The reverse: cuts the one output into tensors of these shapes.
void unpack_outputs(Block& block, const Ints& offsets, const std::vector<Ints>& shapes);

}  // namespace ingot::tosa
