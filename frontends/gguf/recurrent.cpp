// The layers that mix tokens through a state of fixed size.
#include <cmath>

#include "core/ops/state.h"
#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

Val softplus(Val x) { return maximum(x, 0) + log(1 + exp(-abs(x))); }

}  // namespace

Val Network::recall(const std::string& name, const Shape& shape) {
  if (count("attention.causal", 1) == 0) unsupported("{} is false in a recurrent model", key("attention.causal"));
  const Val zeros = filled(builder_, DType::f32, shape, 0);
  if (past_ == 0) return zeros;
  most_rewind_ = 0;
  return state(zeros, layer_ + name, past_);
}

void Network::keep(const std::string& name, Val next) {
  if (past_ != 0) next_state(next, layer_ + name);
}

Val Network::short_convolution(Val x, const std::string& name) {
  name_nodes(name);
  const Val filters = tensor(name + ".weight");
  constexpr int64_t kMostTaps = 64;
  if (filters.rank() != 2 || filters.dim(0) != x.dim(1) || filters.dim(1).value() > kMostTaps)
    invalid("{} is {}, not a short filter for each of {} channels", name, to_text(filters.shape()), x.dim(1).text());
  const int64_t earlier = filters.dim(1).value() - 1;
  const Val all = concat({recall(name, {earlier, x.dim(1)}), x}, 0);
  keep(name, slice(all, 0, x.dim(0), earlier));
  const Val taps = transpose(filters, {1, 0});
  Vals terms;
  for (int64_t tap = 0; tap <= earlier; ++tap) terms.push_back(slice(all, 0, tap, x.dim(0)) * slice(taps, 0, tap, 1));
  return combined(op::add, terms);
}

Val Network::delta_net(Val x) {
  const int64_t depth = size("ssm.state_size");
  const int64_t key_heads = size("ssm.group_count");
  const int64_t value_heads = size("ssm.time_step_rank");
  if (size("ssm.inner_size") != value_heads * depth) unsupported("{} is not the heads' size", key("ssm.inner_size"));
  // Two matrices may be stored as one.
  const auto pair = [&](const char* both, const char* first, const char* second, int64_t second_width) -> Vals {
    if (!has(both)) return {linear(x, first), linear(x, second)};
    const Val joined = linear(x, both);
    const Dim width = joined.dim(1) - second_width;
    return {slice(joined, 1, 0, width), slice(joined, 1, width, second_width)};
  };
  const Vals mixed_and_gate = pair("attn_qkv_gate", "attn_qkv", "attn_gate", value_heads * depth);
  const Vals rate_and_step = pair("ssm_beta_alpha", "ssm_beta", "ssm_alpha", value_heads);
  const Val qkv = by_head(silu(short_convolution(mixed_and_gate[0], "ssm_conv1d")), 2 * key_heads + value_heads);

  name_nodes("delta_rule");
  const double epsilon = metadata().real(key("attention.layer_norm_rms_epsilon")) / static_cast<double>(depth);
  const auto with_length = [&](int64_t first_head, double length) {
    const Val scale = filled(builder_, DType::f32, {depth}, length / std::sqrt(static_cast<double>(depth)));
    return ingot::rms_norm(slice(qkv, 1, first_head, key_heads), epsilon, scale);
  };
  const Val q = with_length(0, 1 / std::sqrt(static_cast<double>(depth)));
  const Val k = with_length(key_heads, 1);
  const Val decay = exp(softplus(rate_and_step[1] + tensor("ssm_dt.bias")) * tensor("ssm_a"));
  const Val rate = sigmoid(rate_and_step[0]);
  const Val v = slice(qkv, 1, 2 * key_heads, value_heads);
  const Vals results = delta_rule(q, k, v, decay, rate, recall("ssm_state", {value_heads, depth, depth}));
  keep("ssm_state", results[1]);
  const Val normalized = reshape(rms_norm(results[0], "ssm_norm"), {x.dim(0), value_heads * depth});
  return linear(normalized * silu(mixed_and_gate[1]), "ssm_out");
}

}  // namespace ingot::gguf
