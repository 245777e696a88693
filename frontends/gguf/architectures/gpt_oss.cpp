#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

Val clamped_swiglu(Val gate, Val up) {
  constexpr double kSlope = 1.702, kLimit = 7;
  gate = minimum(gate, kLimit);
  return gate * sigmoid(gate * kSlope) * (clamp(up, -kLimit, kLimit) + 1);
}

void assemble_gpt_oss(Network& net) {
  const AttentionStyle global{.rotation = net.rotation(false)};
  const AttentionStyle local{.rotation = net.rotation(false, "freq_base_swa"),
                             .window = net.size("attention.sliding_window")};
  decoder(net, {.mix = [&](Val x, int64_t) { return net.attention(x, net.is_local(2) ? local : global); },
                .ffn_norm = "post_attention_norm",
                .expert_gating = clamped_swiglu});
}

}  // namespace

Architecture gpt_oss() {
  return {assemble_gpt_oss, {"attention.sliding_window", "attention.sliding_window_pattern", "expert_count"}};
}

}  // namespace ingot::gguf
