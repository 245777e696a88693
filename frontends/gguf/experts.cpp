// A mixture of experts.
#include "core/support/fail.h"
#include "frontends/gguf/network.h"

namespace ingot::gguf {
namespace {

/// The indices that sort a vector, with ties in their own order.
Val sorting_order(Val x) { return top_k(x, x.dim(0), false); }

void refuse_other_routing(const Network& net) {
  // At 0 and at 1, each of these leaves a plain softmax over all experts.
  for (const char* name : {"expert_gating_func", "expert_group_count", "expert_weights_scale"}) {
    if (const double value = net.real(name, 0); value != 0 && value != 1)
      unsupported("the setting {} is not supported", net.key(name));
  }
  if (net.count("expert_weights_norm", 1) == 0)
    unsupported("the setting {} is not supported", net.key("expert_weights_norm"));
}

}  // namespace

Val Network::expert_linear(Val x, const std::string& name, Val choices) {
  name_nodes(name);
  return in_context(name, [&] {
    const Weight& found = weight(layer_ + name + ".weight");
    if (found.shape.size() != 3 || found.shape[0] != size("expert_count"))
      invalid("it is {}, not a matrix for each of {} experts", to_text(found.shape), size("expert_count"));
    const Ints shape{found.shape[0], found.shape[1], found.stored.byte_size() / found.shape[0] / found.shape[1]};
    const Val blocks = constant(layer_ + name + ".weight", Binding::of(found.stored.viewed_as(DType::u8, shape)));
    Val sums = expert_matmul(x, blocks, choices, found.format.value_or(BlockFormat::f32));
    if (const Val scales = optional_floats(layer_ + name + ".scale"))
      sums = sums * unsqueeze(gather(scales, choices, 0), 1);
    const Val biases = optional_floats(layer_ + name + ".bias");
    return biases ? sums + gather(biases, choices, 0) : sums;
  });
}

Val Network::experts(Val x, Val scores, Gating gating) {
  refuse_other_routing(*this);
  name_nodes("ffn_routing");
  const int64_t used = size("expert_used_count");
  if (scores.dim(1) != size("expert_count") || used > size("expert_count"))
    invalid("{} scores do not choose {} of {} experts", scores.dim(1).text(), used, size("expert_count"));
  const Val chosen = top_k(scores, used, true);
  const Val row_starts = unsqueeze(iota(builder_, x.dim(0)), 1) * static_cast<double>(size("expert_count"));
  const Val shares = softmax(gather(flatten(scores), chosen + row_starts, 0));

  // Each expert gets all its tokens at once, so that its weights are read once, and only if it has any.
  const Val order = sorting_order(flatten(chosen));
  const Val choices = gather(flatten(chosen), order, 0);
  const Val rows = gather(x, order / static_cast<double>(used), 0);
  Val gate;
  Val up;
  if (has("ffn_gate_up_exps")) {
    const Val both = expert_linear(rows, "ffn_gate_up_exps", choices);
    const int64_t width = both.dim(1).value() / 2;
    gate = slice(both, 1, 0, width);
    up = slice(both, 1, width, width);
  } else {
    gate = expert_linear(rows, "ffn_gate_exps", choices);
    up = expert_linear(rows, "ffn_up_exps", choices);
  }
  const Val results = expert_linear(gating(gate, up), "ffn_down_exps", choices);
  name_nodes("ffn_mixing");
  const Val by_token = gather(results, reshape(sorting_order(order), chosen.shape()), 0);
  return squeeze(reduce(op::reduce_sum, by_token * unsqueeze(shares, 2), {1}), 1);
}

}  // namespace ingot::gguf
