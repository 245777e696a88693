#include "frontends/gguf/network.h"

namespace ingot::gguf {

void qwen2(Network& net) { llama_like(net, {.rotation = net.rotation(false)}); }

void qwen3(Network& net) { llama_like(net, {.rotation = net.rotation(false), .normalizes_heads = true}); }

}  // namespace ingot::gguf
