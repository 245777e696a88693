// Masks hold huge numbers, and a grid that covered those would leave no precision for the values beside them. These
// functions make them moderate.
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

/// The replacements for a huge negative number before a softmax, and for −∞. Softmax gives zero for both.
inline constexpr double kMasked = -1e4, kFullyMasked = -2e4;

/// Replaces the huge constants that reach a softmax, a maximum or a minimum, however the model applies them. The
/// samples, if they are real, show how large the other values are and which factors are flags.
Module tame_masks(const Module& module, const quant::Samples& samples, const quant::Host& host);

/// Rewrites attention to have as many key heads as query heads, and no special case for masked rows.
Val plain_attention(Val x);

}  // namespace ingot::tosa
