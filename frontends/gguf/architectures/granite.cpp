#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

void assemble_granite(Network& net) {
  const auto factor = [&](const char* name) { return net.real(name, 0) != 0 ? net.real(name, 0) : 1; };
  AttentionStyle style;
  // Granite's files use this key to say whether there is RoPE at all.
  if (net.count("rope.scaling.finetuned", 1) != 0) style.rotation = net.rotation(true);
  decoder(net, {.mix = [&](Val x, int64_t) { return net.attention(x, style); },
                .embedding_scale = factor("embedding_scale"),
                .residual_scale = factor("residual_scale"),
                .logit_divisor = factor("logit_scale")});
}

}  // namespace

Architecture granite() { return {assemble_granite, {"embedding_scale", "logit_scale", "residual_scale"}}; }

}  // namespace ingot::gguf
