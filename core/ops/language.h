// The ops of language models. Their activations are f32, with tokens along the first axis.
#pragma once

#include "core/base/block_format.h"
#include "core/ops/ops.h"

namespace ingot {

namespace op {
extern const OpDef block_matmul, block_gather, rope, cached_attention;
}

BlockFormat format_of(const Node& node);

/// x times the transpose of a matrix whose rows are blocks: `blocks` is u8[columns, bytes]. For an integer
/// format, a back end may round x to 8 bits in groups of 32.
Val block_matmul(Val x, Val blocks, BlockFormat format);
/// Decoded rows of such a matrix.
Val block_gather(Val blocks, Val indices, BlockFormat format);

/// Turns elements i and half + i of each head of x[tokens, heads, depth] together, by angles whose cosines
/// and sines are [tokens, half]. The rest of a head stays as it is.
Val rope(Val x, Val cosines, Val sines);

/// Causal attention over [tokens, heads, depth]. The node keeps the keys and values of `context` tokens from run to
/// run: these tokens follow the first `past` of them. A token sees the last `window`, itself included.
Val cached_attention(Val q, Val k, Val v, double scale, const Dim& past, int64_t context, int64_t window);

}  // namespace ingot
