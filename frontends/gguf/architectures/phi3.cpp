#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {

void phi3(Network& net) {
  // Converters have written this value wrongly, so llama.cpp does not apply it either.
  const int64_t window = net.metadata().integer(net.key("attention.sliding_window"), 0);
  if (window > 0 && window < net.context()) {
    net.warn({"sliding-window", fmt::format("Phi-3's sliding window of {} tokens is not applied", window),
              fmt::format("with --context {} it makes no difference", window)});
  }
  llama_like(net, {.rotation = net.rotation(false)});
}

}  // namespace ingot::gguf
