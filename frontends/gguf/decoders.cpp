// The stacks of layers that several architectures share.
#include <cmath>

#include "frontends/gguf/network.h"

namespace ingot::gguf {

void decoder(Network& net, const DecoderStyle& style) {
  const auto scaled = [](Val x, double factor) { return factor != 1 ? x * factor : x; };
  const Val last = net.layers(scaled(net.token_embedding(), style.embedding_scale), [&](Val x, int64_t layer) {
    x = net.join_attention(x, scaled(style.mix(net.rms_norm(x, "attn_norm"), layer), style.residual_scale));
    const Val normalized = net.rms_norm(x, style.ffn_norm);
    const Val fed = net.has("ffn_gate_inp")
                        ? net.experts(normalized, net.linear(normalized, "ffn_gate_inp"), style.expert_gating)
                        : net.gated_feed_forward(normalized, silu);
    return x + scaled(fed, style.residual_scale);
  });
  net.add_decoder_outputs(net.rms_norm(last, style.output_norm), 0, style.logit_divisor);
}

void llama_like(Network& net, const AttentionStyle& style) {
  decoder(net, {[&](Val x, int64_t) { return net.attention(x, style); }});
}

void gemma_like(Network& net, const AttentionStyle& local, const AttentionStyle& global, int64_t period,
                double usual_cap) {
  const Val first = net.token_embedding() * std::sqrt(static_cast<double>(net.size("embedding_length")));
  const Val last = net.layers(first, [&](Val x, int64_t) {
    const Val mixed = net.attention(net.rms_norm(x, "attn_norm"), net.is_local(period) ? local : global);
    x = net.join_attention(x, net.rms_norm(mixed, "post_attention_norm"));
    return x + net.rms_norm(net.gated_feed_forward(net.rms_norm(x, "ffn_norm"), gelu), "post_ffw_norm");
  });
  net.add_decoder_outputs(net.rms_norm(last, "output_norm"), net.real("final_logit_softcapping", usual_cap));
}

}  // namespace ingot::gguf
