#include "frontends/gguf/network.h"

namespace ingot::gguf {

Architecture qwen2() {
  return {[](Network& net) { llama_like(net, {.rotation = net.rotation(false)}); }};
}

Architecture qwen3() {
  return {[](Network& net) { llama_like(net, {.rotation = net.rotation(false), .normalizes_heads = true}); }};
}

Architecture qwen3moe() { return {qwen3().assemble, {"expert_count"}}; }

}  // namespace ingot::gguf
