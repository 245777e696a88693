// ONNX broadcasts any size that is 1 when the model runs. The IR's ops broadcast only a static 1, so the importer puts
// a `broadcast` before them wherever another size may be 1.
#pragma once

#include "frontends/onnx/call.h"

namespace ingot::onnx_import {

/// The size that two sizes broadcast to. Nothing if they can only be equal, which is for the caller to require.
std::optional<Dim> joint_size(Call& call, const Dim& a, const Dim& b);

/// The operands, fit for one elementwise op. Their last `own_axes` axes take no part, as in a matrix product.
Vals broadcast_together(Call& call, Vals operands, int64_t own_axes = 0);

/// `x`, fit to be an operand beside a tensor of `shape`, which does not broadcast to it.
Val broadcast_onto(Call& call, Val x, const Shape& shape);

/// `count` over `divisor`, for the -1 of a Reshape. A model that divides a broadcast size by one of its members, and
/// gets a constant if they are equal, counts on that constant. The reshape's own guard checks it.
Dim remaining_size(const Dim& count, const Dim& divisor);

}  // namespace ingot::onnx_import
