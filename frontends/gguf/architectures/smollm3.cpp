#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

void assemble_smollm3(Network& net) {
  constexpr int64_t kPeriodWithoutRope = 4;
  const AttentionStyle rotated{.rotation = net.rotation(true)};
  decoder(net, {[&](Val x, int64_t layer) {
            return net.attention(x, (layer + 1) % kPeriodWithoutRope == 0 ? AttentionStyle() : rotated);
          }});
}

}  // namespace

Architecture smollm3() { return {assemble_smollm3}; }

}  // namespace ingot::gguf
