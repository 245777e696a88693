// Llama, and with it Mistral, TinyLlama and SmolLM.
#include "frontends/gguf/network.h"

namespace ingot::gguf {

void llama_like(Network& net, const AttentionStyle& style) {
  const Val last = net.layers(net.token_embedding(), [&](Val x, int64_t) {
    x = net.join_attention(x, net.attention(net.rms_norm(x, "attn_norm"), style));
    return x + net.gated_feed_forward(net.rms_norm(x, "ffn_norm"), silu);
  });
  net.add_decoder_outputs(net.rms_norm(last, "output_norm"));
}

Architecture llama() {
  return {[](Network& net) { llama_like(net, {.rotation = net.rotation(true)}); }};
}

}  // namespace ingot::gguf
