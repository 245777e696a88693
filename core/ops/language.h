// The ops of language models. Their activations are f32, with tokens along the first axis.
#pragma once

#include "core/base/block_format.h"
#include "core/ops/ops.h"

namespace ingot {

BlockFormat format_of(const Node& node);

/// x times the transpose of a matrix in one of GGUF's block formats. `blocks` is u8[output columns, bytes]. For an
/// integer format, a back end may round x to 8 bits in groups of 32, unless it `is_exact`.
Val block_matmul(Val x, Val blocks, BlockFormat format, bool is_exact = false);
/// The same with a matrix for each expert: `blocks` is u8[experts, output columns, bytes], and the i64 `experts` name
/// one for each row of x. It is fastest where equal ones follow each other.
Val expert_matmul(Val x, Val blocks, Val experts, BlockFormat format);
/// The rows of such a matrix at `indices`, decoded to f32.
Val block_gather(Val blocks, Val indices, BlockFormat format);

/// Rotary position embedding of x[tokens, heads, depth]. Rotates elements i and half + i of each head as a pair, by
/// angles whose cosines and sines are [tokens, half]. The rest of each head is unchanged.
Val rope(Val x, Val cosines, Val sines);

struct Causal {
  /// The factor on the scores.
  double scale;
  /// Each query attends to this many keys, its own included.
  int64_t window = INT32_MAX;
  /// Unless it is 0, a score becomes cap × tanh(score / cap).
  double cap = 0;
  /// One more score for each head, which takes its share of the softmax and has no value.
  Val sinks = {};
};

/// Attention over [tokens, heads, depth], in which the queries belong to the last of the keys. Keys and values are f32
/// or f16, and may have fewer heads. Where they are a history(), it is their cache.
Val causal_attention(Val q, Val k, Val v, const Causal& style);

}  // namespace ingot
