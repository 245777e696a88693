#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

Val typed_embedding(Network& net) {
  const Val tokens = net.token_embedding();
  return net.has("token_types") ? tokens + net.rows_of("token_types", tokens.builder().dims({0})) : tokens;
}

void post_norm_encoder(Network& net, Val embedded, const AttentionStyle& style, const std::function<Val(Val)>& feed) {
  net.add_embeddings(net.layers(net.layer_norm(embedded, "token_embd_norm"), [&](Val x, int64_t) {
    x = net.layer_norm(x + net.attention(x, style), "attn_output_norm");
    return net.layer_norm(x + feed(x), "layer_output_norm");
  }));
}

void assemble_bert(Network& net) {
  const Val tokens = typed_embedding(net);
  post_norm_encoder(net, tokens + net.position_embedding(), {.is_causal = false},
                    [&](Val x) { return net.feed_forward(x, gelu); });
}

void assemble_nomic_bert(Network& net) {
  const AttentionStyle style{.rotation = net.rotation(false), .is_causal = false};
  post_norm_encoder(net, typed_embedding(net), style, [&](Val x) { return net.gated_feed_forward(x, silu); });
}

}  // namespace

Architecture bert() { return {assemble_bert}; }
Architecture nomic_bert() { return {assemble_nomic_bert}; }

}  // namespace ingot::gguf
