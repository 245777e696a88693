// Ops that are defined by a decomposition into others. A back end keeps those it has a kernel for.
#include <cmath>
#include <numbers>

#include "core/base/minifloat.h"
#include "core/ops/interpolation.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

Types same_float_type(const Node& node, Constraints&) {
  if (!is_float(node.input_type(0).dtype))
    invalid("{} is not defined for {}", node.op->name, node.input_type(0).text());
  return {node.input_type(0)};
}

/// The operands after the first are vectors along its last axis.
Types infer_rowwise(const Node& node, Constraints& constraints) {
  const Type& x = node.input_type(0);
  if (x.rank() == 0) invalid("{} needs an axis, and a scalar has none", node.op->name);
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Type& vector = node.input_type(i);
    if (vector.dtype != x.dtype || vector.rank() != 1) invalid("{} cannot scale or shift {}", vector.text(), x.text());
    constraints.equal(vector.shape[0], x.shape.back(), "the sizes of the scale or bias and of the normalized axis");
  }
  return same_float_type(node, constraints);
}

Val row_mean(Val x) { return reduce(op::reduce_mean, x, {-1}); }
Val unit_rms(Val x, double epsilon) { return x / sqrt(row_mean(x * x) + epsilon); }

Val decompose_softmax(const Node&, const Vals& in) {
  const Val exponentials = exp(in[0] - reduce(op::reduce_max, in[0], {-1}));
  return exponentials / reduce(op::reduce_sum, exponentials, {-1});
}

Val decompose_gelu_tanh(const Node&, const Vals& in) {
  const Val x = in[0];
  return 0.5 * x * (1 + tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

Types infer_attention(const Node& node, Constraints& constraints) {
  for (const Value* input : node.inputs) {
    if (input->type.rank() != 4 || input->type.dtype != node.input_type(0).dtype) {
      invalid("expected operands of rank 4 and one type, found {} and {}", node.input_type(0).text(),
              input->type.text());
    }
  }
  if (const int64_t rows = node.integer("zero_masked_rows"); rows < 0 || rows > 2)
    invalid("zero_masked_rows must be 0, 1 or 2, not {}", rows);
  const Shape& q = node.input_type(0).shape;
  const Shape& k = node.input_type(1).shape;
  const Shape& v = node.input_type(2).shape;
  constraints.equal(q[0], k[0], "the batch sizes of queries and keys");
  constraints.equal(q[3], k[3], "the depths of queries and keys");
  for (size_t axis = 0; axis < 3; ++axis) constraints.equal(k[axis], v[axis], "the sizes of keys and values");
  constraints.equal(floor_div(q[1], k[1]) * k[1], q[1], "the query heads and a multiple of the key heads");
  const Shape scores{q[0], q[1], q[2], k[2]};
  for (size_t axis = 0; node.inputs.size() > 3 && axis < 4; ++axis) {
    const Dim& size = node.input_type(3).shape[axis];
    if (size != 1) constraints.equal(size, scores[axis], "the sizes of the mask and of the scores");
  }
  return {{same_float_type(node, constraints)[0].dtype, {q[0], q[1], q[2], v[3]}}};
}

Val decompose_attention(const Node& node, const Vals& in) {
  const Dim heads = in[0].dim(1);
  const auto for_each_head = [&](Val x) {
    if (x.dim(1) == heads) return x;
    const Val copies = broadcast(unsqueeze(x, 2), {x.dim(0), x.dim(1), floor_div(heads, x.dim(1)), x.dim(2), x.dim(3)});
    return reshape(copies, {x.dim(0), heads, x.dim(2), x.dim(3)});
  };
  Val scores = matmul(in[0], transpose(for_each_head(in[1]), {0, 1, 3, 2})) * node.real("scale");
  if (in.size() > 3) scores = scores + in[3];
  Val weights = softmax(scores);
  const auto zero_rows = static_cast<ZeroRows>(node.integer("zero_masked_rows"));
  if (zero_rows == ZeroRows::any_nan) weights = select(equal(weights, weights), weights, 0);
  if (zero_rows == ZeroRows::wholly_masked && in.size() > 3) weights = zero_masked_rows(weights, in[3]);
  return matmul(weights, for_each_head(in[2]));
}

Shape quantized_shape(const Node& node, Constraints& constraints) {
  const Shape parameters = broadcast_shapes(node.input_type(1).shape, node.input_type(2).shape, constraints);
  return broadcast_shapes(node.input_type(0).shape, parameters, constraints);
}

Val decompose_quantize(const Node&, const Vals& in) {
  const DType to = in[2].dtype();
  const Val steps = cast(cast(in[0], in[1].dtype()) / in[1], DType::f32);
  const Val zero_point = cast(in[2], DType::f32);
  if (is_float(to)) return cast(clamp(steps + zero_point, -largest_minifloat(to), largest_minifloat(to)), to);
  const Val rounded = apply(op::round, steps) + zero_point;
  // f32 cannot represent 2^31 - 1, so the widest types saturate in f64.
  const Val wide = size_of(to) < 4 ? rounded : cast(rounded, DType::f64);
  return cast(clamp(wide, static_cast<double>(lowest_integer(to)), static_cast<double>(highest_integer(to))), to);
}

Val decompose_dequantize(const Node&, const Vals& in) {
  const Val centred = cast(in[0], DType::f32) - cast(in[2], DType::f32);
  return cast(centred * cast(in[1], DType::f32), in[1].dtype());
}

Types infer_lookup(const Node& node, Constraints&) {
  if (node.input_type(0).dtype != DType::u8 || node.input_type(1) != Type{DType::u8, {256}})
    invalid("expected u8 and a table of u8[256], found {} and {}", node.input_type(0).text(),
            node.input_type(1).text());
  return {node.input_type(0)};
}

Val decompose_lookup(const Node&, const Vals& in) { return gather(in[1], cast(in[0], DType::i64), 0); }

Types infer_variance(const Node& node, Constraints& constraints) {
  Type type = same_float_type(node, constraints)[0];
  const int64_t axis = node.integer("axis");
  if (axis < 0 || axis >= type.rank()) invalid("{} has no axis {}", type.text(), axis);
  type.shape[axis] = 1;
  if (node.input_type(1) != type) invalid("expected means of {}, found {}", type.text(), node.input_type(1).text());
  return {type};
}

Val decompose_variance(const Node& node, const Vals& in) {
  const Val deviations = in[0] - in[1];
  return reduce(op::reduce_mean, deviations * deviations, {node.integer("axis")});
}

Types infer_blend(const Node& node, Constraints& constraints) {
  Type type = same_float_type(node, constraints)[0];
  const int64_t axis = node.integer("axis");
  if (axis < 0 || axis >= type.rank()) invalid("{} has no axis {}", type.text(), axis);
  const Shape& taps = node.input_type(1).shape;
  if (node.input_type(1).dtype != DType::i64 || node.input_type(2) != Type{type.dtype, taps} || taps.size() != 2 ||
      !taps[0].is_static() || taps[0] == 0)
    invalid("expected i64 indices and their weights, as [taps, count] with a fixed number of taps");
  require_few_taps({taps[0].value()});
  type.shape[axis] = taps[1];
  return {type};
}

Val decompose_blend(const Node& node, const Vals& in) {
  Taps taps;
  for (int64_t tap = 0; tap < in[1].dim(0).value(); ++tap)
    taps.push_back({flatten(slice(in[1], 0, tap, 1)), flatten(slice(in[2], 0, tap, 1))});
  return blend_along(in[0], node.integer("axis"), taps);
}

Val or_filled(Val given, Val x, double value) {
  return given ? given : filled(x.builder(), x.dtype(), {x.dim(-1)}, value);
}

}  // namespace

namespace op {

const OpDef softmax{.name = "softmax", .infer = infer_rowwise, .decompose = decompose_softmax};

const OpDef layer_norm{.name = "layer_norm",
                       .min_inputs = 3,
                       .attributes = {"epsilon"},
                       .infer = infer_rowwise,
                       .decompose = [](const Node& node, const Vals& in) {
                         return unit_rms(in[0] - row_mean(in[0]), node.real("epsilon")) * in[1] + in[2];
                       }};

const OpDef rms_norm{
    .name = "rms_norm",
    .min_inputs = 2,
    .attributes = {"epsilon"},
    .infer = infer_rowwise,
    .decompose = [](const Node& node, const Vals& in) { return unit_rms(in[0], node.real("epsilon")) * in[1]; }};

const OpDef gelu{.name = "gelu",
                 .kind = OpKind::elementwise,
                 .infer = same_float_type,
                 .decompose = [](const Node&, const Vals& in) {
                   return 0.5 * in[0] * (1 + apply(erf, in[0] / std::numbers::sqrt2));
                 }};

const OpDef gelu_tanh{
    .name = "gelu_tanh", .kind = OpKind::elementwise, .infer = same_float_type, .decompose = decompose_gelu_tanh};

const OpDef attention{.name = "attention",
                      .min_inputs = 3,
                      .max_inputs = 4,
                      .attributes = {"scale", "zero_masked_rows"},
                      .infer = infer_attention,
                      .decompose = decompose_attention};

/// The mean of the squared deviations of its first operand from its second, along one axis.
const OpDef variance{.name = "variance",
                     .min_inputs = 2,
                     .attributes = {"axis"},
                     .infer = infer_variance,
                     .decompose = decompose_variance};

/// A weighted sum of gathers along one axis, as in a linear or cubic resize.
const OpDef blend{
    .name = "blend", .min_inputs = 3, .attributes = {"axis"}, .infer = infer_blend, .decompose = decompose_blend};

/// Replaces each u8 with its entry in a table of 256.
const OpDef lookup{.name = "lookup", .min_inputs = 2, .infer = infer_lookup, .decompose = decompose_lookup};

const OpDef quantize{.name = "quantize",
                     .kind = OpKind::elementwise,
                     .min_inputs = 3,
                     .infer =
                         [](const Node& node, Constraints& constraints) {
                           return Types{{node.input_type(2).dtype, quantized_shape(node, constraints)}};
                         },
                     .decompose = decompose_quantize};

const OpDef dequantize{.name = "dequantize",
                       .kind = OpKind::elementwise,
                       .min_inputs = 3,
                       .infer =
                           [](const Node& node, Constraints& constraints) {
                             return Types{{node.input_type(1).dtype, quantized_shape(node, constraints)}};
                           },
                       .decompose = decompose_dequantize,
                       // Back ends need to see which constants are quantized.
                       .folds_when_built = false};

}  // namespace op

Val layer_norm(Val x, double epsilon, Val scale, Val bias) {
  return x.builder().emit(op::layer_norm, {x, or_filled(scale, x, 1), or_filled(bias, x, 0)}, {{"epsilon", epsilon}});
}

Val rms_norm(Val x, double epsilon, Val scale) {
  return x.builder().emit(op::rms_norm, {x, or_filled(scale, x, 1)}, {{"epsilon", epsilon}});
}

Val zero_masked_rows(Val weights, Val mask) {
  return select(equal(reduce(op::reduce_max, mask, {-1}), -INFINITY), 0, weights);
}

Val attention(Val q, Val k, Val v, Val mask, double scale, ZeroRows zero_rows) {
  return q.builder().emit(op::attention, mask ? Vals{q, k, v, with_rank(mask, 4)} : Vals{q, k, v},
                          {{"scale", scale}, {"zero_masked_rows", static_cast<int64_t>(zero_rows)}});
}

Val quantize(Val x, Val scale, Val zero_point) {
  return x.builder().emit(op::quantize, {x, with_rank(scale, x.rank()), with_rank(zero_point, x.rank())});
}

Val dequantize(Val x, Val scale, Val zero_point) {
  return x.builder().emit(op::dequantize, {x, with_rank(scale, x.rank()), with_rank(zero_point, x.rank())});
}

}  // namespace ingot
