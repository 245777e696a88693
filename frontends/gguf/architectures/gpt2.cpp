#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

void assemble_gpt2(Network& net) {
  const Val tokens = net.token_embedding();
  const Val last = net.layers(tokens + net.position_embedding(), [&](Val x, int64_t) {
    x = net.join_attention(x, net.attention(net.layer_norm(x, "attn_norm"), {}));
    return x + net.feed_forward(net.layer_norm(x, "ffn_norm"), gelu);
  });
  net.add_decoder_outputs(net.layer_norm(last, "output_norm"));
}

}  // namespace

Architecture gpt2() { return {assemble_gpt2}; }

}  // namespace ingot::gguf
