// The built-in layers. They follow PyTorch, so that a state_dict can be used unchanged.
#include <cmath>
#include <utility>

#include "core/ops/language.h"
#include "core/ops/state.h"
#include "core/support/fail.h"
#include "frontends/json/call.h"

namespace ingot::json {
namespace {

/// The weights under one name.
struct Parameters {
  const Call& call;
  std::string prefix;

  [[nodiscard]] Parameters under(const std::string& name) const { return {call, prefix + name + "."}; }
  [[nodiscard]] Val at(const std::string& name) const { return call.scope.weight(prefix + name, call.in[0].dtype()); }
  [[nodiscard]] Val find(const std::string& name) const {
    return call.scope.weights.find(prefix + name) ? at(name) : Val();
  }
};

Parameters parameters_of(const Call& call) { return {call, call.name.empty() ? "" : call.name + "."}; }

Val ranked(Val x, int64_t rank, const char* what) {
  if (x.rank() != rank) invalid("expected {}, found {}", what, x.type().text());
  return x;
}

Val affine(Val x, Val weight, Val bias) {
  const Val columns = transpose(ranked(weight, 2, "a weight of [out, in]"), {1, 0});
  return x.rank() == 1 ? flatten(matmul(with_rank(x, 2), columns, bias)) : matmul(x, columns, bias);
}

Val linear(Val x, const Parameters& p) {
  const Val weight = p.at("weight");
  return affine(x, weight, p.find("bias"));
}

Val normalized(Val x, const Parameters& p) {
  const Val weight = p.at("weight");
  return layer_norm(x, p.call.real("epsilon", 1e-5), weight, p.find("bias"));
}

Val batch_norm(const Call& call) {
  const auto row = [&](const char* name) { return along_axis(parameters_of(call).at(name), 1, call.in[0].rank()); };
  const Val deviation = sqrt(row("running_var") + call.real("epsilon", 1e-5));
  const Val scale = row("weight") / deviation;
  const Val offset = row("running_mean") * scale;
  const Val shift = row("bias") - offset;
  return call.in[0] * scale + shift;
}

Ints pair(const Call& call, const char* key, const Ints& fallback) {
  const Item* given = call.node.find(key);
  return given != nullptr ? to_ints(call.scope.sizes(*given, 2)) : fallback;
}

Window window(const Call& call, const Ints& stride) {
  const Ints pads = pair(call, "padding", {0, 0});
  return {pair(call, "stride", stride), pair(call, "dilation", {1, 1}), {pads[0], pads[0], pads[1], pads[1]}};
}

Val channels_last(Val x) { return move_axis(ranked(x, 4, "[batch, channels, height, width]"), 1, -1); }

Val conv2d(const Call& call) {
  const Parameters p = parameters_of(call);
  const Val x = channels_last(call.in[0]);
  const Val weight = channels_last(p.at("weight"));
  return move_axis(conv(x, weight, p.find("bias"), window(call, {1, 1}), call.integer("groups", 1)), -1, 1);
}

Val pool2d(const Call& call, const OpDef& op) {
  const Ints kernel = to_ints(call.scope.sizes(call.node.at("kernel"), 2));
  Window shape = window(call, kernel);
  Val x = channels_last(call.in[0]);
  if (&op == &op::avg_pool) {  // PyTorch counts the padding
    const Shape pads = std::exchange(shape.pads, Shape(4, 0));
    x = pad(x, {0, pads[0], pads[2], 0}, {0, pads[1], pads[3], 0});
  }
  return move_axis(pool(op, x, kernel, shape), -1, 1);
}

Val mean(const Call& call) {
  const Val x = call.in[0];
  std::set<int64_t, std::greater<>> axes;
  for (const int64_t axis : to_ints(call.scope.sizes(call.node.at("axes"))))
    axes.insert(normalize_axis(axis, x.rank()));
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape.erase(shape.begin() + axis);
  return reshape(reduce(op::reduce_mean, x, {axes.begin(), axes.end()}), shape);
}

/// [batch, length, heads × depth] as [batch, heads, length, depth].
Val split_heads(Val x, int64_t heads) {
  const int64_t width = ranked(x, 3, "[batch, length, width]").dim(2).value();
  if (heads < 1 || width % heads != 0) invalid("a width of {} does not make {} heads", width, heads);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, width / heads}), {0, 2, 1, 3});
}

/// Rotary positions, pairing element i with i + depth/2 as Hugging Face's models do.
Val rotated(Val x, double base, const Dim& first_position) {
  Builder& builder = x.builder();
  const int64_t half = x.dim(3).value() / 2;
  if (x.dim(3) != 2 * half || base <= 0) invalid("rope needs a positive base, and heads of an even depth");
  std::vector<double> rates;
  for (int64_t i = 0; i < half; ++i)
    rates.push_back(std::pow(base, -static_cast<double>(i) / static_cast<double>(half)));
  const Val count = iota(builder, x.dim(2));
  const Val positions = unsqueeze(cast(count + builder.dim(first_position), x.dtype()), 1);
  const Val angles = positions * builder.constant(Tensor::of_reals(x.dtype(), {1, half}, rates));
  const Vals turn{apply(op::cos, angles), apply(op::sin, angles)};
  const Vals part{slice(x, 3, 0, half), slice(x, 3, half, half)};
  const Vals products{part[0] * turn[0], part[1] * turn[1], part[1] * turn[0], part[0] * turn[1]};
  return concat({products[0] - products[1], products[2] + products[3]}, 3);
}

Val masked_unless(Val seen, DType dtype) { return select(seen, seen.builder().scalar(dtype, 0), -INFINITY); }

/// `keep` is [batch, keys], and 0 for padding.
Val attend(const Call& call, const Vals& qkv, Val keep) {
  Builder& builder = call.scope.builder;
  const int64_t heads = call.scope.integer(call.node.at("heads"));
  Val q = split_heads(qkv[0], heads);
  Val k = split_heads(qkv[1], call.integer("kv_heads", heads));
  const Val v = split_heads(qkv[2], call.integer("kv_heads", heads));
  const Dim past = k.dim(2) - q.dim(2);
  if (const Item* base = call.node.find("rope")) {
    q = rotated(q, call.scope.real(*base), past);
    k = rotated(k, call.scope.real(*base), 0);
  }
  Val seen;
  if (keep)
    seen =
        reshape(cast(ranked(keep, 2, "a mask of [batch, length]"), DType::boolean), {keep.dim(0), 1, 1, keep.dim(1)});
  if (call.integer("causal", 0) != 0) {
    const Val rows = unsqueeze(iota(builder, q.dim(2)), 1);
    const Val latest = rows + builder.dim(past);
    const Val earlier = less_equal(iota(builder, k.dim(2)), latest);
    seen = seen ? seen & earlier : earlier;
  }
  const double scale = call.real("scale", 1 / std::sqrt(static_cast<double>(q.dim(3).value())));
  const Val mixed = attention(q, k, v, seen ? masked_unless(seen, q.dtype()) : Val(), scale,
                              keep ? ZeroRows::wholly_masked : ZeroRows::none);
  return reshape(transpose(mixed, {0, 2, 1, 3}), {q.dim(0), q.dim(2), v.dim(3) * heads});
}

Val optional_operand(const Call& call, size_t index) { return index < call.in.size() ? call.in[index] : Val(); }

Val self_attention(Val x, const Parameters& p) {
  const Val weight = p.at("in_proj_weight");
  const Val all = affine(x, weight, p.find("in_proj_bias"));
  p.call.scope.builder.require_equal(all.dim(-1), 3 * x.dim(-1),
                                     "the rows of in_proj_weight and three times the width");
  Vals qkv;
  for (const int64_t part : {0, 1, 2}) qkv.push_back(slice(all, -1, part * x.dim(-1), x.dim(-1)));
  return linear(attend(p.call, qkv, optional_operand(p.call, 1)), p.under("out_proj"));
}

Val transformer_layer(const Call& call) {
  const Parameters p = parameters_of(call);
  const Item* activation = call.node.find("activation");
  const bool is_gelu = activation != nullptr && activation->choice({"relu", "gelu"}) == "gelu";
  const bool norm_first = call.integer("norm_first", 0) != 0;
  const auto residual = [&](Val x, const char* norm, const std::function<Val(Val)>& branch) {
    return norm_first ? x + branch(normalized(x, p.under(norm))) : normalized(x + branch(x), p.under(norm));
  };
  const Val mixed = residual(call.in[0], "norm1", [&](Val x) { return self_attention(x, p.under("self_attn")); });
  return residual(mixed, "norm2", [&](Val x) {
    const Val wide = linear(x, p.under("linear1"));
    return linear(is_gelu ? apply(op::gelu, wide) : maximum(wide, 0), p.under("linear2"));
  });
}

Val cached_attention(const Call& call) {
  const Dim past = call.scope.size(call.node.at("past"));
  const int64_t context = call.scope.integer(call.node.at("context"));
  const Val keys = history(call.in[1], past, context, context);
  return causal_attention(call.in[0], keys, history(call.in[2], past, context, context),
                          {call.scope.real(call.node.at("scale")), call.scope.integer(call.node.at("window"))});
}

}  // namespace

const std::vector<Layer>& layers() {
  // clang-format off
  static const std::vector<Layer> all{
      {"linear", {}, [](const Call& c) { return linear(c.in[0], parameters_of(c)); }},
      {"embedding", {}, [](const Call& c) { return gather(parameters_of(c).at("weight"), c.in[0], 0); }},
      {"conv2d", {"stride", "padding", "dilation", "groups"}, conv2d},
      {"batch_norm", {"epsilon"}, batch_norm},
      {"layer_norm", {"epsilon"}, [](const Call& c) { return normalized(c.in[0], parameters_of(c)); }},
      {"rms_norm", {"epsilon"},
       [](const Call& c) { return rms_norm(c.in[0], c.real("epsilon", 1e-5), parameters_of(c).at("weight")); }},
      {"max_pool2d", {"kernel", "stride", "padding", "dilation"}, [](const Call& c) { return pool2d(c, op::max_pool); }},
      {"avg_pool2d", {"kernel", "stride", "padding"}, [](const Call& c) { return pool2d(c, op::avg_pool); }},
      {"mean", {"axes"}, mean},
      {"flatten", {}, [](const Call& c) { return reshape(c.in[0], {c.in[0].dim(0), product(c.in[0].shape(), 1)}); }},
      {"relu", {}, [](const Call& c) { return maximum(c.in[0], 0); }},
      {"silu", {}, [](const Call& c) { return c.in[0] * sigmoid(c.in[0]); }},
      {"multi_head_attention", {"heads", "kv_heads", "causal", "rope", "scale"},
       [](const Call& c) { return attend(c, c.in, optional_operand(c, 3)); }, 3, 4},
      {"self_attention", {"heads", "causal", "rope"},
       [](const Call& c) { return self_attention(c.in[0], parameters_of(c)); }, 1, 2},
      {"transformer_layer", {"heads", "causal", "rope", "activation", "norm_first", "epsilon"}, transformer_layer, 1, 2},
      {"cached_attention", {"scale", "past", "context", "window"}, cached_attention, 3},
  };
  // clang-format on
  return all;
}

}  // namespace ingot::json
