// Target-independent passes. Every pass also drops dead code.
#pragma once

#include "core/passes/pass_manager.h"
#include "core/passes/rewriter.h"

namespace ingot {

Module eliminate_common_subexpressions(const Module& module);
/// Groups chains of elementwise nodes, with the conv or matmul before them, into `fused` nodes.
Module fuse(const Module& module, Fusion policy = Fusion::full);

/// Constant folding as a rule. It leaves quantized constants quantized, and never makes a constant much larger than its
/// operands. A large result is computed only when it is read.
Val fold_constant(Val x);
Rules algebra_rules();
/// Turns a transpose that moves only axes of size 1 into a reshape. It is not among algebra_rules(), because
/// layout_rules() must see such transposes first.
Val transpose_as_reshape(Val x);
/// Recognizes norms, GELU, softmax and attention that a model writes out as primitive ops.
Rules recognition_rules();
/// Recognizes attention whose scores get several biases, or whose keys and values are repeated for its heads.
Rules biased_attention_rules();
/// Recognizes RoPE, once the heads follow the tokens.
Rule rope_rule();
/// Merges the products that make attention's queries, keys and values. Their biases must be folded.
Rule projection_rule();
/// Moves transposes and reshapes toward the outputs until they cancel, which leaves images channels-last.
Rules layout_rules();
/// Keeps a split or a shuffle of channels channels-last. Its tensors have more axes than NPUs take.
Rule channel_reshape_rule();
/// Applies an elementwise op to each part of a concat, in place of the whole.
Rule concat_rule();
/// Folds constant scales and shifts, batch norm among them, and zero padding into conv and matmul.
Rules affine_rules();
/// Takes an image's mean before a 1×1 convolution that widens it.
Rule mean_rule();
/// Moves channel shuffles, with the splits and concats between them, into the weights of the convolutions after them.
Rule shuffle_rule();
/// Computes instance and group norms channels-last. layout_rules() must run beside them.
Rules group_norm_rules();
/// Turns sums of up to kMaxBlendTaps weighted gathers into `blend`.
Rule blend_recognition_rule();
inline constexpr int64_t kMaxBlendTaps = 4;
/// It needs a pass of its own, in which the gathers no longer count as readers.
Rule blend_order_rule();
/// Puts a quantized model in the form that the CPU's kernels take: u8 activations, and float biases and scales.
Rules quantized_storage_rules();
/// Turns conv and matmul of dequantized operands into integer ones.
Rules integer_rules();

inline constexpr const char* kFoldingRule = "fold-constant";
/// A pass of kFoldingRule and these rules.
Pass rule_pass(std::string name, Rules rules);
Pass required(Pass pass);
Rules joined(Rules rules, const Rules& more);
/// The passes that every target runs.
Pipeline common_pipeline();

/// A fused node may read at most this many tensors, and hold at most this many nodes.
inline constexpr size_t kMaxFusedOperands = 7;
inline constexpr size_t kMaxFusedNodes = 24;

}  // namespace ingot
