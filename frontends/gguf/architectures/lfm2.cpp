#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

Val gated_convolution(Network& net, Val x) {
  const Val parts = by_head(net.linear(x, "shortconv.in_proj"), 3);
  const auto part = [&](int64_t index) { return squeeze(slice(parts, 1, index, 1), 1); };
  return net.linear(net.short_convolution(part(0) * part(2), "shortconv.conv") * part(1), "shortconv.out_proj");
}

void assemble_lfm2(Network& net) {
  AttentionStyle style{.rotation = net.rotation(false), .normalizes_heads = true};
  if (const int64_t window = net.count("attention.sliding_window", 0); window > 0) style.window = window;
  const auto mix = [&](Val x, int64_t) {
    return net.count("attention.head_count_kv", 1) == 0 ? gated_convolution(net, x) : net.attention(x, style);
  };
  decoder(net, {.mix = mix, .output_norm = "token_embd_norm"});
}

}  // namespace

Architecture lfm2() { return {assemble_lfm2, {"attention.sliding_window", "shortconv.l_cache"}}; }

}  // namespace ingot::gguf
