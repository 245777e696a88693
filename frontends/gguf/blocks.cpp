// The layers of a transformer.
#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {

Val reordered(Val x, const Ints& order, int64_t axis) {
  if (order.empty()) return x;
  if (x.dim(axis) != std::ssize(order))
    invalid("expected {} outputs for the heads, found {}", order.size(), x.dim(axis).text());
  return gather(x, x.builder().constant(Tensor::of_integers(DType::i64, {std::ssize(order)}, order)), axis);
}

Val by_head(Val x, int64_t heads) {
  if (x.dim(1).value() % heads != 0) invalid("{} values do not make {} heads", x.dim(1).text(), heads);
  return reshape(x, {x.dim(0), heads, x.dim(1).value() / heads});
}

Val Network::rows_of(const std::string& table, Val indices) {
  name_nodes(table);
  const Weight& found = weight(table + ".weight");
  const Val rows = matrix(table + ".weight");
  return found.format ? block_gather(rows, indices, *found.format) : gather(rows, indices, 0);
}

Val Network::positions() { return iota(builder_, tokens_.dim(0)) + builder_.dim(past_); }

Val Network::position_embedding() {
  const int64_t known = matrix("position_embd.weight").dim(0).value();
  if (context_ > known) invalid("the model has embeddings for {} positions, not {}; lower --context", known, context_);
  return rows_of("position_embd", positions());
}

Val Network::linear(Val x, const std::string& name, const Ints& order) {
  name_nodes(name);
  return in_context(name, [&] {
    const Weight& found = weight(layer_ + name + ".weight");
    const Val weights = reordered(matrix(layer_ + name + ".weight"), order, 0);
    const Val sums = found.format ? block_matmul(x, weights, *found.format) : matmul(x, transpose(weights, {1, 0}));
    const Val bias = optional_floats(layer_ + name + ".bias");
    return bias ? sums + reordered(bias, order, 0) : sums;
  });
}

Val Network::rms_norm(Val x, const std::string& name) {
  name_nodes(name);
  const Val scaled =
      ingot::rms_norm(x, metadata().real(key("attention.layer_norm_rms_epsilon")), floats(layer_ + name + ".weight"));
  const Val bias = optional_floats(layer_ + name + ".bias");
  return bias ? scaled + bias : scaled;
}

Val Network::layer_norm(Val x, const std::string& name) {
  name_nodes(name);
  return ingot::layer_norm(x, metadata().real(key("attention.layer_norm_epsilon")), floats(layer_ + name + ".weight"),
                           optional_floats(layer_ + name + ".bias"));
}

Val Network::plain_rms_norm(Val x) {
  return ingot::rms_norm(x, metadata().real(key("attention.layer_norm_rms_epsilon")));
}

Val Network::wanted_rows(Val x) { return is_last_layer_ && skip_ != 0 ? slice(x, 0, skip_, x.dim(0) - skip_) : x; }

Val Network::feed_forward(Val x, Activation activation) { return linear(activation(linear(x, "ffn_up")), "ffn_down"); }

Val Network::gated_feed_forward(Val x, Activation activation) {
  if (has("ffn_gate")) {
    const Val gate = linear(x, "ffn_gate");
    const Val up = linear(x, "ffn_up");
    return linear(activation(gate) * up, "ffn_down");
  }
  const Val both = linear(x, "ffn_up");
  const int64_t width = size("feed_forward_length");
  if (both.dim(1) != 2 * width) invalid("ffn_gate is missing, and ffn_up does not hold it");
  return linear(activation(slice(both, 1, 0, width)) * slice(both, 1, width, width), "ffn_down");
}

}  // namespace ingot::gguf
