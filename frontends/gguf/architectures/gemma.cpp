#include <cmath>

#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

/// The 27B models scale their scores by 1 / √(width / heads). Only the number of layers tells them from other sizes.
double score_scale(const Network& net, int64_t layers_of_27b) {
  const double depth = static_cast<double>(net.size("embedding_length")) / static_cast<double>(net.heads());
  return net.size("block_count") == layers_of_27b ? 1 / std::sqrt(depth) : 0;
}

void assemble_gemma2(Network& net) {
  const AttentionStyle global{
      .rotation = net.rotation(false), .scale = score_scale(net, 46), .cap = net.real("attn_logit_softcapping", 50)};
  AttentionStyle local = global;
  local.rotation = net.rotation(false, "freq_base_swa");
  local.window = net.size("attention.sliding_window", 4096);
  gemma_like(net, local, global, 2, 30);
}

void assemble_gemma3(Network& net) {
  const AttentionStyle global{.rotation = net.rotation(false), .normalizes_heads = true, .scale = score_scale(net, 62)};
  AttentionStyle local = global;
  if (const int64_t window = net.count("attention.sliding_window", 0); window > 0) {
    local.rotation = net.unscaled_rotation(net.real("rope.freq_base_swa", 10000), net.rotated_depth());
    local.window = window;
  }
  gemma_like(net, local, global, 6, 0);
}

}  // namespace

Architecture gemma2() {
  return {assemble_gemma2,
          {"attention.sliding_window", "attention.sliding_window_pattern", "final_logit_softcapping",
           "attn_logit_softcapping"}};
}

Architecture gemma3() {
  return {assemble_gemma3, {"attention.sliding_window", "attention.sliding_window_pattern", "final_logit_softcapping"}};
}

}  // namespace ingot::gguf
