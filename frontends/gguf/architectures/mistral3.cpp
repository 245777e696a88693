#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

void assemble_mistral3(Network& net) {
  AttentionStyle style{.rotation = net.rotation(true)};
  // Queries grow with each original context's length of text before them.
  if (const double growth = net.real("attention.temperature_scale", 0); growth != 0) {
    const auto original =
        static_cast<double>(net.size("rope.scaling.original_context_length", net.size("context_length")));
    style.query_factors = along_axis(log(cast(net.positions() / original, DType::f32) + 1) * growth + 1, 0, 3);
  }
  llama_like(net, style);
}

}  // namespace

Architecture mistral3() {
  return {assemble_mistral3, {"attention.temperature_scale", "expert_count", "rope.scaling.yarn_log_multiplier"}};
}

}  // namespace ingot::gguf
