#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {

void bert(Network& net) {
  Val sum = net.token_embedding();
  if (net.has("token_types")) sum = sum + net.rows_of("token_types", sum.builder().dims({0}));
  sum = sum + net.position_embedding();
  const Val states = net.layers(net.layer_norm(sum, "token_embd_norm"), [&](Val x, int64_t) {
    x = net.layer_norm(x + net.attention(x, {.is_causal = false}), "attn_output_norm");
    return net.layer_norm(x + net.feed_forward(x, gelu), "layer_output_norm");
  });
  net.add_output("embeddings", states);

  enum Pooling { kNone, kMean, kFirst, kLast };
  switch (const int64_t pooling = net.metadata().integer(net.key("pooling_type"), kNone)) {
    case kNone: return;
    case kMean: return net.add_output("pooled", squeeze(reduce(op::reduce_mean, states, {0}), 0));
    case kFirst:
    case kLast:
      return net.add_output("pooled", squeeze(slice(states, 0, pooling == kFirst ? 0 : states.dim(0) - 1, 1), 0));
    default: unsupported("the pooling type {} is not supported", pooling);
  }
}

}  // namespace ingot::gguf
