// The passes that know no target. Every pass also drops dead code.
#pragma once

#include "core/passes/pass_manager.h"
#include "core/passes/rewriter.h"

namespace ingot {

Module eliminate_common_subexpressions(const Module& module);
/// Groups chains of elementwise nodes, with the conv or matmul before them, into `fused` nodes.
Module fuse(const Module& module, Fusion policy = Fusion::full);

/// Leaves quantized constants quantized, and never makes a constant much larger than its operands.
Val fold_constant(Val x);
Rules algebra_rules();
/// Transposes that move only axes of size 1. Apart from algebra_rules(), as layout_rules() needs to see them.
Val transpose_as_reshape(Val x);
/// Finds norms, GELU, softmax and attention among their parts.
Rules recognition_rules();
/// Sinks transposes and reshapes until they cancel, which leaves images channels-last.
Rules layout_rules();
/// Folds constant scales and shifts, batch norm among them, and zero padding into conv and matmul.
Rules affine_rules();
/// Turns conv and matmul of dequantized operands into integer ones.
Rules integer_rules();

Pass rule_pass(std::string name, Rules rules);
/// What every target starts with.
Pipeline common_pipeline();

/// A fused node may read at most this many tensors, and hold at most this many nodes.
inline constexpr size_t kMaxFusedOperands = 7;
inline constexpr size_t kMaxFusedNodes = 24;

}  // namespace ingot
