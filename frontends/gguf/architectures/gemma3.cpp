#include <cmath>

#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

/// Whether a layer uses the sliding window. The pattern is a flag for each layer, or a period whose last layer is
/// global.
bool is_local(const Network& net, int64_t layer) {
  const std::string key = net.key("attention.sliding_window_pattern");
  if (const std::vector<double> flags = net.metadata().reals(key); flags.size() > 1)
    return flags[layer % flags.size()] != 0;
  const int64_t period = net.metadata().integer(key, 6);
  return period <= 0 || layer % period != period - 1;
}

void assemble_gemma3(Network& net) {
  const auto width = static_cast<double>(net.size("embedding_length"));
  // The 27B model scales its scores by 1 / √(width / heads). Only the number of layers tells it from the other sizes.
  constexpr int64_t kLayersOf27B = 62;
  const double scale =
      net.size("block_count") == kLayersOf27B ? 1 / std::sqrt(width / static_cast<double>(net.heads())) : 0;
  const AttentionStyle global{.rotation = net.rotation(false), .normalizes_heads = true, .scale = scale};
  AttentionStyle local = global;
  if (const int64_t window = net.metadata().integer(net.key("attention.sliding_window"), 0); window > 0) {
    local.rotation = net.unscaled_rotation(net.metadata().real(net.key("rope.freq_base_swa"), 10000));
    local.window = window;
  }

  const Val last = net.layers(net.token_embedding() * std::sqrt(width), [&](Val x, int64_t layer) {
    const Val mixed = net.attention(net.rms_norm(x, "attn_norm"), is_local(net, layer) ? local : global);
    x = net.join_attention(x, net.rms_norm(mixed, "post_attention_norm"));
    return x + net.rms_norm(net.gated_feed_forward(net.rms_norm(x, "ffn_norm"), gelu), "post_ffw_norm");
  });
  net.add_decoder_outputs(net.rms_norm(last, "output_norm"),
                          net.metadata().real(net.key("final_logit_softcapping"), 0));
}

}  // namespace

Architecture gemma3() {
  return {.assemble = assemble_gemma3,
          .own_keys = {"attention.sliding_window", "attention.sliding_window_pattern", "final_logit_softcapping"}};
}

}  // namespace ingot::gguf
