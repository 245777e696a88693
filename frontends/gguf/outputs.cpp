// What a network gives: logits, or embeddings.
#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {

Network::Pooling Network::pooling() const {
  const int64_t number = metadata().integer(key("pooling_type"), 0);
  if (number == -1 || number == UINT32_MAX) return Pooling::none;  // "unspecified"
  if (number < 0 || number > static_cast<int64_t>(Pooling::last))
    unsupported("{} is {}; none (0), mean (1), first (2) and last (3) are supported", key("pooling_type"), number);
  return static_cast<Pooling>(number);
}

void Network::add_embeddings(Val states) {
  add_output("embeddings", states);
  if (pooling() == Pooling::none) return;
  const Val pooled = pooling() == Pooling::mean
                         ? reduce(op::reduce_mean, states, {0})
                         : slice(states, 0, pooling() == Pooling::first ? 0 : states.dim(0) - 1, 1);
  add_output("pooled", squeeze(pooled, 0));
}

void Network::add_decoder_outputs(Val states, double logit_cap, double logit_divisor) {
  if (pooling() != Pooling::none) {
    used_.insert({"output.weight", "output.bias"});  // converters keep the head of the model that it was tuned from
    return add_embeddings(states);
  }
  const Val sums = logit_divisor != 1 ? logits(states) / logit_divisor : logits(states);
  add_output("logits", logit_cap != 0 ? tanh(sums / logit_cap) * logit_cap : sums);
}

Val Network::logits(Val x) {
  if (has("output")) return linear(x, "output");
  const Val sums = linear(x, "token_embd");
  const Val bias = optional_floats("output.bias");
  return bias ? sums + bias : sums;
}

void Network::add_output(const std::string& name, Val value) {
  outputs_.push_back(value);
  output_names_.push_back(name);
}

}  // namespace ingot::gguf
