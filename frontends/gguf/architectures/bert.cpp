#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

void assemble_bert(Network& net) {
  Val sum = net.token_embedding();
  if (net.has("token_types")) sum = sum + net.rows_of("token_types", sum.builder().dims({0}));
  sum = sum + net.position_embedding();
  const Val states = net.layers(net.layer_norm(sum, "token_embd_norm"), [&](Val x, int64_t) {
    x = net.layer_norm(x + net.attention(x, {.is_causal = false}), "attn_output_norm");
    return net.layer_norm(x + net.feed_forward(x, gelu), "layer_output_norm");
  });
  net.add_embeddings(states);
}

}  // namespace

Architecture bert() { return {assemble_bert}; }

}  // namespace ingot::gguf
