// Constant folding.
#pragma once

#include "core/ir/builder.h"

namespace ingot {

/// Tensors up to this many elements are folded as they are built.
inline constexpr int64_t kSmallTensor = 1024;

/// The Builder's constant folding. If the node's result and operands are all small, and the operands are constants or
/// symbolic sizes, returns the result as a constant or as sizes. Otherwise returns an empty Val.
Val fold_small(Builder& builder, const Node& node);

/// A binding that evaluates the node each time it is loaded. Empty unless all operands are constants.
std::optional<Binding> lazy_result(const Builder& builder, const Node& node);

/// Computes `value` now. Empty if it depends on an input, or if that would take too much time or memory.
std::optional<Tensor> evaluate_constant(const Value* value, const std::function<BindingPtr(const Value*)>& binding_of);
std::optional<Tensor> evaluate_constant(Val value);

}  // namespace ingot
