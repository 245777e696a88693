// A layer's attention, from its projections to its output.
#include <cmath>

#include "core/ops/state.h"
#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

/// The permutation that turns RoPE's adjacent pairs into pairs from the two halves of each head. Attention scores do
/// not change, as queries and keys are permuted alike.
Ints halves_order(int64_t heads, int64_t depth, int64_t half) {
  Ints order;
  for (int64_t i = 0; i < heads * depth; ++i) {
    const int64_t k = i % depth;
    order.push_back(k < 2 * half ? i - k + k % half * 2 + k / half : i);
  }
  return order;
}

Val attend_both_ways(Val q, Val k, Val v, double scale, std::optional<int64_t> window) {
  Val mask;
  if (window) {
    const Val places = iota(q.builder(), q.dim(0));
    const int64_t reach = *window / 2;
    const Val is_near = less_equal(abs(unsqueeze(places, 1) - unsqueeze(places, 0)), static_cast<double>(reach));
    mask = select(is_near, q.builder().scalar(DType::f32, 0), -INFINITY);
  }
  const auto heads_first = [](Val each) { return transpose(unsqueeze(each, 0), {0, 2, 1, 3}); };
  return transpose(attention(heads_first(q), heads_first(k), heads_first(v), mask, scale), {0, 2, 1, 3});
}

}  // namespace

/// The queries, and unless they are another layer's, the keys and the values.
Vals Network::projections(Val x, const AttentionStyle& style, int64_t depth) {
  const int64_t key_heads = size("attention.head_count_kv", heads());
  const int64_t query_heads = heads() * (style.is_gated ? 2 : 1);
  const auto order_for = [&](int64_t count) {
    if (count * depth > INT32_MAX / 64) invalid("{} heads of {} are too many", count, depth);
    return style.rotation && style.rotation->is_interleaved
               ? halves_order(count, depth, style.rotation->cosines.dim(1).value())
               : Ints();
  };
  if (has("attn_qkv")) {
    const Val all = linear(x, "attn_qkv");
    const int64_t keys_end = (query_heads + key_heads) * depth;
    if (all.dim(1).value() <= keys_end) invalid("attn_qkv has {} outputs, too few for its heads", all.dim(1).text());
    return {
        by_head(reordered(slice(all, 1, 0, query_heads * depth), order_for(query_heads), 1), heads()),
        by_head(reordered(slice(all, 1, query_heads * depth, key_heads * depth), order_for(key_heads), 1), key_heads),
        by_head(slice(all, 1, keys_end, all.dim(1) - keys_end), key_heads)};
  }
  const Val q = by_head(linear(x, "attn_q", order_for(query_heads)), heads());
  if (style.source_layer) return {q};
  const Val k = by_head(linear(x, "attn_k", order_for(key_heads)), key_heads);
  // Where values are normalized, they may be the keys before those get their own norm.
  return {q, k, style.normalizes_values && !has("attn_v") ? k : by_head(linear(x, "attn_v"), key_heads)};
}

Val Network::cached(Val x, int64_t window) {
  if (past_ == 0) return x;
  const int64_t longest_run = tokens_.dim(0).bounds().max;
  const int64_t kept = std::min(window + longest_run, context_);
  if (kept < context_ && !most_rewind_) most_rewind_ = longest_run;
  return history(cast(x, cache_type_), past_, context_, kept);
}

Val Network::attention(Val x, const AttentionStyle& style) {
  const int64_t depth = style.depth != 0 ? style.depth : head_depth();
  const int64_t window = std::min(style.window, context_);
  const Vals qkv = projections(x, style, depth);
  if (qkv[0].dim(2) != depth * (style.is_gated ? 2 : 1))
    invalid("the metadata gives heads of {}, and the tensors of {}", depth, qkv[0].dim(2).text());
  const auto positioned = [&](Val heads, const char* norm) {
    if (style.normalizes_heads) heads = rms_norm(heads, norm);
    builder_.sources = {layer_ + "attention"};
    return style.rotation ? rope(heads, style.rotation->cosines, style.rotation->sines) : heads;
  };
  const bool is_causal = metadata().integer(key("attention.causal"), style.is_causal) != 0;
  // A decoder that was tuned to give embeddings may look both ways.
  if (is_causal != style.is_causal && (is_causal || pooling() == Pooling::none))
    unsupported("{} is the opposite of what {} has", key("attention.causal"), architecture_);
  if (is_causal != style.is_causal && (window < context_ || style.cap != 0))
    unsupported("a sliding window or a soft cap is not supported where {} is false", key("attention.causal"));

  Val q = positioned(style.is_gated ? slice(qkv[0], 2, 0, depth) : qkv[0], "attn_q_norm");
  if (style.query_factors) q = q * style.query_factors;
  auto& [k, v] = attended_[layer_index_];
  if (style.source_layer) {
    if (*style.source_layer >= layer_index_ || !attended_.contains(*style.source_layer))
      invalid("no earlier layer has its keys");
    std::tie(k, v) = attended_[*style.source_layer];
    ignore("attn_k");
    ignore("attn_v");
  } else {
    k = positioned(qkv[1], "attn_k_norm");
    v = style.normalizes_values ? plain_rms_norm(qkv[2]) : qkv[2];
    if (is_causal) k = cached(k, window);
    if (is_causal) v = cached(v, window);
  }

  name_nodes("attention");
  double scale = style.scale != 0 ? style.scale : real("attention.scale", 0);
  if (scale == 0) scale = 1 / std::sqrt(static_cast<double>(depth));
  const Val sinks = is_causal && has("attn_sinks") ? tensor("attn_sinks.weight") : Val();
  Val mixed = is_causal ? causal_attention(q, k, v, {scale, window, style.cap, sinks})
                        : attend_both_ways(q, k, v, scale,
                                           !style.is_causal && style.window / 2 < context_ ? std::optional(style.window)
                                                                                           : std::nullopt);
  if (style.is_gated) mixed = mixed * sigmoid(slice(qkv[0], 2, depth, depth));
  return linear(reshape(mixed, {x.dim(0), v.dim(2) * heads()}), "attn_output");
}

}  // namespace ingot::gguf
