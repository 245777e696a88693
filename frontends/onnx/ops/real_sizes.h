// Exporters compute some sizes in floats, as in floor(height × 0.5). This keeps those symbolic.
#pragma once

#include "core/ops/ops.h"

namespace ingot::onnx_import {

/// A small float tensor cast to integers, if it is made from sizes by arithmetic that floats do exactly.
std::optional<Shape> truncated_sizes(Val x);

/// Its elements, if they are whole numbers already.
std::optional<Shape> whole_sizes(Val x);

}  // namespace ingot::onnx_import
