// Attention masks hold huge negative numbers, and a grid that covered those would leave no precision for the scores.
// These functions clamp them.
#pragma once

#include "core/ir/builder.h"
#include "core/quant/samples.h"

namespace ingot::tosa {

/// For each input, whether it is added to the scores of a softmax, and has no other use.
std::vector<bool> score_biases(const Graph& graph);

struct CutMasks {
  Module module;
  std::vector<bool> is_mask;
};
/// Clamps from below each such input that the samples show to be a mask: every value is either moderate or hugely
/// negative.
CutMasks cut_input_masks(const Module& module, const quant::Samples& samples);

// Rules for masks that the model computes itself. This one clamps the mask in a softmax's operand.
Val tame_softmax(Val x);
/// Rewrites attention to have as many key heads as query heads, a clamped mask, and no special case for masked rows.
Val plain_attention(Val x);

}  // namespace ingot::tosa
