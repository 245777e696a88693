#include <cmath>

#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

/// What each layer gets to know of the tokens themselves, as [tokens, layers, width].
Val layer_inputs(Network& net, Val embedded, double width_root) {
  const int64_t layers = net.size("block_count");
  const Val own = by_head(net.token_embedding("per_layer_token_embd"), layers);
  const Val projected = by_head(net.linear(embedded, "per_layer_model_proj") / width_root, layers);
  return (net.rms_norm(projected, "per_layer_proj_norm") + own * std::sqrt(static_cast<double>(own.dim(2).value()))) /
         std::sqrt(2.0);
}

Val feed_forward_with_experts(Network& net, Val x, double width_root) {
  const Val dense = net.gated_feed_forward(net.rms_norm(x, "ffn_norm"), gelu);
  if (!net.has("ffn_gate_inp")) return dense;
  const Val scores =
      net.linear(net.plain_rms_norm(x) * (net.tensor("ffn_gate_inp.scale") / width_root), "ffn_gate_inp");
  const Val sparse =
      net.rms_norm(net.experts(net.rms_norm(x, "pre_ffw_norm_2"), scores, gated<gelu>), "post_ffw_norm_2");
  return net.rms_norm(dense, "post_ffw_norm_1") + sparse;
}

void assemble_gemma4(Network& net) {
  const double width_root = std::sqrt(static_cast<double>(net.size("embedding_length")));
  const AttentionStyle global{
      .rotation = net.rotation(false), .normalizes_heads = true, .scale = 1, .normalizes_values = true};
  AttentionStyle local = global;
  local.rotation = net.unscaled_rotation(net.real("rope.freq_base_swa", 10000),
                                         net.size("rope.dimension_count_swa", net.rotated_depth()));
  local.window = net.size("attention.sliding_window");
  local.depth = net.size("attention.key_length_swa");
  const int64_t with_own_keys = net.size("block_count") - net.count("attention.shared_kv_layers", 0);

  const Val first = net.token_embedding() * width_root;
  const Val inputs = net.count("embedding_length_per_layer_input") > 0 ? layer_inputs(net, first, width_root) : Val();
  const Val last = net.layers(first, [&](Val x, int64_t layer) {
    AttentionStyle style = net.is_local(6) ? local : global;
    if (layer >= with_own_keys) style.source_layer = with_own_keys - (net.is_local(6) ? 2 : 1);
    x = net.join_attention(x, net.rms_norm(net.attention(net.rms_norm(x, "attn_norm"), style), "post_attention_norm"));
    x = x + net.rms_norm(feed_forward_with_experts(net, x, width_root), "post_ffw_norm");
    if (inputs) {
      const Val own = net.wanted_rows(squeeze(slice(inputs, 1, layer, 1), 1));
      x = x + net.rms_norm(net.linear(gelu(net.linear(x, "inp_gate")) * own, "proj"), "post_norm");
    }
    return net.has("layer_output_scale") ? x * net.tensor("layer_output_scale.weight") : x;
  });
  net.add_decoder_outputs(net.rms_norm(last, "output_norm"), net.real("final_logit_softcapping", 30));
}

}  // namespace

Architecture gemma4() {
  return {assemble_gemma4,
          {"attention.key_length_swa", "attention.shared_kv_layers", "attention.sliding_window",
           "attention.sliding_window_pattern", "attention.value_length_swa", "embedding_length_per_layer_input",
           "expert_count", "final_logit_softcapping", "rope.dimension_count_swa"}};
}

}  // namespace ingot::gguf
