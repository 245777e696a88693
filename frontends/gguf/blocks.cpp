// The layers of a transformer.
#include <cmath>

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

Val reordered(Val x, const Ints& order, int64_t axis) {
  if (order.empty()) return x;
  if (x.dim(axis) != std::ssize(order))
    invalid("expected {} outputs for the heads, found {}", order.size(), x.dim(axis).text());
  return gather(x, x.builder().constant(Tensor::of_integers(DType::i64, {std::ssize(order)}, order)), axis);
}

Val by_head(Val x, int64_t heads) {
  if (x.dim(1).value() % heads != 0) invalid("{} values do not make {} heads", x.dim(1).text(), heads);
  return reshape(x, {x.dim(0), heads, x.dim(1).value() / heads});
}

}  // namespace

Val Network::rows_of(const std::string& table, Val indices) {
  name_nodes(table);
  const Weight& found = weight(table + ".weight");
  const Val rows = matrix(table + ".weight");
  return found.format ? block_gather(rows, indices, *found.format) : gather(rows, indices, 0);
}

Val Network::positions() { return iota(builder_, tokens_.dim(0)) + builder_.dim(past_); }

Val Network::position_embedding() {
  const int64_t known = matrix("position_embd.weight").dim(0).value();
  if (context_ > known) invalid("the model has embeddings for {} positions, not {}; lower --context", known, context_);
  return rows_of("position_embd", positions());
}

Val Network::linear(Val x, const std::string& name, const Ints& order) {
  name_nodes(name);
  return in_context(name, [&] {
    const Weight& found = weight(layer_ + name + ".weight");
    const Val weights = reordered(matrix(layer_ + name + ".weight"), order, 0);
    const Val sums = found.format ? block_matmul(x, weights, *found.format) : matmul(x, transpose(weights, {1, 0}));
    const Val bias = optional_floats(layer_ + name + ".bias");
    return bias ? sums + reordered(bias, order, 0) : sums;
  });
}

Val Network::rms_norm(Val x, const std::string& name) {
  name_nodes(name);
  const Val scaled =
      ingot::rms_norm(x, metadata().real(key("attention.layer_norm_rms_epsilon")), floats(layer_ + name + ".weight"));
  const Val bias = optional_floats(layer_ + name + ".bias");
  return bias ? scaled + bias : scaled;
}

Val Network::layer_norm(Val x, const std::string& name) {
  name_nodes(name);
  return ingot::layer_norm(x, metadata().real(key("attention.layer_norm_epsilon")), floats(layer_ + name + ".weight"),
                           optional_floats(layer_ + name + ".bias"));
}

Val Network::attention(Val x, const AttentionStyle& style) {
  const int64_t key_heads = size("attention.head_count_kv", heads());
  const int64_t depth = head_depth();
  const auto order_for = [&](int64_t count) {
    if (count * depth > INT32_MAX / 64) invalid("{} heads of {} are too many", count, depth);
    return style.rotation && style.rotation->is_interleaved
               ? halves_order(count, depth, style.rotation->cosines.dim(1).value())
               : Ints();
  };
  Vals qkv;
  if (has("attn_qkv")) {
    const Val all = linear(x, "attn_qkv");
    const int64_t keys_end = (heads() + key_heads) * depth;
    if (all.dim(1).value() <= keys_end) invalid("attn_qkv has {} outputs, too few for its heads", all.dim(1).text());
    qkv = {reordered(slice(all, 1, 0, heads() * depth), order_for(heads()), 1),
           reordered(slice(all, 1, heads() * depth, key_heads * depth), order_for(key_heads), 1),
           slice(all, 1, keys_end, all.dim(1) - keys_end)};
  } else {
    qkv = {linear(x, "attn_q", order_for(heads())), linear(x, "attn_k", order_for(key_heads)), linear(x, "attn_v")};
  }
  Val q = by_head(qkv[0], heads());
  Val k = by_head(qkv[1], key_heads);
  const Val v = by_head(qkv[2], key_heads);
  if (q.dim(2) != depth) invalid("the metadata gives heads of {}, and the tensors of {}", depth, q.dim(2).text());
  if (style.normalizes_heads) {
    q = rms_norm(q, "attn_q_norm");
    k = rms_norm(k, "attn_k_norm");
  }

  name_nodes("attention");
  if (style.rotation) {
    q = rope(q, style.rotation->cosines, style.rotation->sines);
    k = rope(k, style.rotation->cosines, style.rotation->sines);
  }
  const bool is_causal = metadata().integer(key("attention.causal"), style.is_causal) != 0;
  // A decoder that was tuned to give embeddings may look both ways.
  if (is_causal != style.is_causal && (is_causal || pooling() == Pooling::none))
    unsupported("{} is the opposite of what {} has", key("attention.causal"), architecture_);
  if (!is_causal && style.window < context_)
    unsupported("a sliding window is not supported where {} is false", key("attention.causal"));
  double scale = style.scale != 0 ? style.scale : metadata().real(key("attention.scale"), 0);
  if (scale == 0) scale = 1 / std::sqrt(static_cast<double>(depth));
  const auto heads_first = [](Val each) { return transpose(unsqueeze(each, 0), {0, 2, 1, 3}); };
  const Val mixed =
      is_causal ? cached_attention(q, k, v, scale, past_, context_, std::min(style.window, context_))
                : transpose(ingot::attention(heads_first(q), heads_first(k), heads_first(v), {}, scale), {0, 2, 1, 3});
  return linear(reshape(mixed, {x.dim(0), v.dim(2) * heads()}), "attn_output");
}

Val Network::join_attention(Val x, Val branch) {
  const Val sum = x + branch;
  return is_last_layer_ && skip_ != 0 ? slice(sum, 0, skip_, x.dim(0) - skip_) : sum;
}

Val Network::feed_forward(Val x, Activation activation) { return linear(activation(linear(x, "ffn_up")), "ffn_down"); }

Val Network::gated_feed_forward(Val x, Activation activation) {
  if (has("ffn_gate")) {
    const Val gate = linear(x, "ffn_gate");
    const Val up = linear(x, "ffn_up");
    return linear(activation(gate) * up, "ffn_down");
  }
  const Val both = linear(x, "ffn_up");
  const int64_t width = size("feed_forward_length");
  if (both.dim(1) != 2 * width) invalid("ffn_gate is missing, and ffn_up does not hold it");
  return linear(activation(slice(both, 1, 0, width)) * slice(both, 1, width, width), "ffn_down");
}

}  // namespace ingot::gguf
