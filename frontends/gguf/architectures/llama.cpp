// Llama, and with it Mistral, Mixtral, TinyLlama and SmolLM.
#include "frontends/gguf/network.h"

namespace ingot::gguf {

Architecture llama() {
  return {[](Network& net) { llama_like(net, {.rotation = net.rotation(true)}); }, {"expert_count"}};
}

}  // namespace ingot::gguf
