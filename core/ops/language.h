// The ops of language models. Their activations are f32, with tokens along the first axis.
#pragma once

#include "core/base/block_format.h"
#include "core/ops/ops.h"

namespace ingot {

BlockFormat format_of(const Node& node);

/// x times the transpose of a matrix in one of GGUF's block formats. `blocks` is u8[output columns, bytes]. For an
/// integer format, a back end may round x to 8 bits in groups of 32.
Val block_matmul(Val x, Val blocks, BlockFormat format);
/// The rows of such a matrix at `indices`, decoded to f32.
Val block_gather(Val blocks, Val indices, BlockFormat format);

/// Rotary position embedding of x[tokens, heads, depth]. Rotates elements i and half + i of each head as a pair, by
/// angles whose cosines and sines are [tokens, half]. The rest of each head is unchanged.
Val rope(Val x, Val cosines, Val sines);

/// Causal attention over [tokens, heads, depth], with a key-value cache of `context` tokens that lasts from run to run.
/// This run's tokens follow the first `past` in the cache. Each token attends to the last `window`, itself included.
Val cached_attention(Val q, Val k, Val v, double scale, const Dim& past, int64_t context, int64_t window);

}  // namespace ingot
