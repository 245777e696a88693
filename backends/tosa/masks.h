// Attention masks. They hold huge negative numbers, which would leave the scores no precision.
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
/// Gives a floor to each such input that the samples show to be a mask: its values are ordinary or else very deep.
CutMasks cut_input_masks(const Module& module, const quant::Samples& samples);

// Rules for masks that the model makes itself.
Val tame_softmax(Val x);
/// Attention with as many key heads as query heads, a tame mask, and nothing special for rows that are all masked.
Val plain_attention(Val x);

}  // namespace ingot::tosa
