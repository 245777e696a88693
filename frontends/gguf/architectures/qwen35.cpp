#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

/// RoPE's pairs take turns among time, height and width, which for text are all the token's position. A pair beyond its
/// section would get none of them.
void require_whole_sections(const Network& net) {
  const std::vector<int64_t> sections = net.metadata().integers(net.key("rope.dimension_sections"));
  for (int64_t pair = 0; pair < net.rotated_depth() / 2; ++pair) {
    if (sections.size() < 3 || pair / 3 >= sections[pair % 3])
      unsupported("the setting {} does not cover every rotated pair", net.key("rope.dimension_sections"));
  }
}

void assemble_qwen35(Network& net) {
  require_whole_sections(net);
  const AttentionStyle style{.rotation = net.rotation(false), .normalizes_heads = true, .is_gated = true};
  const auto mix = [&](Val x, int64_t layer) {
    const bool is_recurrent = (layer + 1) % net.size("full_attention_interval", 4) != 0;
    return net.count("attention.recurrent_layers", is_recurrent) != 0 ? net.delta_net(x) : net.attention(x, style);
  };
  decoder(net, {.mix = mix, .ffn_norm = "post_attention_norm"});
}

}  // namespace

Architecture qwen35() {
  return {assemble_qwen35,
          {"attention.recurrent_layers", "full_attention_interval", "nextn_predict_layers", "rope.dimension_sections",
           "ssm.conv_kernel", "ssm.group_count", "ssm.inner_size", "ssm.state_size", "ssm.time_step_rank"}};
}

}  // namespace ingot::gguf
