// Compile-time evaluation of one node.
#pragma once

#include "core/ir/builder.h"

namespace ingot {

/// Tensors up to this many elements are folded as they are built.
inline constexpr int64_t kSmallTensor = 1024;

/// The node's value as a constant or as symbolic sizes, if its operands are such and all are small.
Val fold_small(Builder& builder, const Node& node);

/// A constant that evaluates the node when it is read, if all operands are constants.
Val fold_lazily(Builder& builder, const Node& node);

/// Evaluates everything that `value` is computed from. Empty if that takes an input, or a node adds over 2^26 elements.
std::optional<Tensor> evaluate_constant(const Value* value, const std::function<BindingPtr(const Value*)>& binding_of);
std::optional<Tensor> evaluate_constant(Val value);

}  // namespace ingot
