#include "core/support/fail.h"
#include "core/support/text.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

Activation activation_of(const Network& net) {
  const std::string_view name = net.metadata().string(net.key("hidden_activation"), "gelu");
  if (name == "gelu") return [](Val x) { return apply(op::gelu, x); };
  if (name == "gelu_pytorch_tanh" || name == "gelu_new" || name == "geglu") return gelu;
  if (name == "silu" || name == "swish" || name == "swiglu") return silu;
  unsupported("the activation {} is not supported", display(name));
}

void assemble_modern_bert(Network& net) {
  const AttentionStyle global{.rotation = net.rotation(false), .is_causal = false};
  AttentionStyle local = global;
  if (const int64_t window = net.count("attention.sliding_window", 0); window > 0) {
    local.rotation = net.unscaled_rotation(net.real("rope.freq_base_swa", 10000), net.rotated_depth());
    local.window = window;
  }
  const Val last = net.layers(net.layer_norm(net.token_embedding(), "token_embd_norm"), [&](Val x, int64_t) {
    x = x + net.attention(net.has("attn_norm") ? net.layer_norm(x, "attn_norm") : x,
                          net.is_local(3, true) ? local : global);
    return x + net.gated_feed_forward(net.layer_norm(x, "ffn_norm"), activation_of(net));
  });
  net.add_embeddings(net.layer_norm(last, "output_norm"));
}

}  // namespace

Architecture modern_bert() {
  return {assemble_modern_bert, {"attention.sliding_window", "attention.sliding_window_pattern", "hidden_activation"}};
}

}  // namespace ingot::gguf
