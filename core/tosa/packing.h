// Several outputs as one tensor, for runtimes that hand back one buffer. The elements are not rescaled, so each
// output keeps its own scale and zero point.
#pragma once

#include "core/tosa/graph.h"

namespace ingot::tosa {

/// Gives the outputs flat, one after another, as one tensor, and returns its element type. Integers of different
/// widths become i32, and so do those of 16 bits, which CONCAT takes only with an extension.
DType pack_outputs(Block& block, const std::string& name);

/// The reverse: cuts the one output into tensors of these shapes.
void unpack_outputs(Block& block, const Ints& offsets, const std::vector<Ints>& shapes);

}  // namespace ingot::tosa
