#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

void assemble_phi3(Network& net) {
  // The first files of the 4k models, mini and medium, lack the key. Their makers' configs have this value.
  constexpr int64_t kWindowOf4k = 2047;
  const bool is_4k =
      net.size("context_length") == 4096 && (net.size("block_count") == 32 || net.size("block_count") == 40);
  const int64_t window = net.metadata().integer(net.key("attention.sliding_window"), is_4k ? kWindowOf4k : 0);
  AttentionStyle style{.rotation = net.rotation(false)};
  if (window > 0) style.window = window;
  llama_like(net, style);
}

}  // namespace

Architecture phi3() {
  return {.assemble = assemble_phi3,
          .own_keys = {"attention.sliding_window"},
          .refused_keys = {"attention.sliding_window_pattern"}};
}

}  // namespace ingot::gguf
