#include <algorithm>
#include <cctype>

#include "core/support/text.h"
#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

Val leaky(Val x, Operand slope) { return select(less(x, 0), x * slope, x); }
Val elu(Val x, double alpha) { return select(less(x, 0), (exp(x) - 1) * alpha, x); }
Val hard_sigmoid(Val x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
Val softsign(Val x) { return x / (abs(x) + 1); }

/// max(x, 0) + log(1 + e^-|x|), which cannot overflow. Where e^-|x| is too small to add to 1, a series replaces the
/// log.
Val softplus(Val x) {
  const Val e = exp(-abs(x));
  return maximum(x, 0) +
         (x.dtype() == DType::f64 ? log(e + 1) : select(less(e, 0x1p-9), e * (1 - e * 0.5), log(e + 1)));
}

/// Narrow floats are computed in f32 and rounded once.
Operator activation(std::string_view name, const std::function<Val(Call&, Val)>& formula) {
  return {name, [formula](Call& c) { return cast(formula(c, widened(c[0])), c[0].dtype()); }};
}

Operator along_rows(std::string_view name, Val (*function)(Val)) {
  return activation(name, [function](Call& c, Val x) {
    return over_rows(function, x, c.integer("axis", c.opset < 13 ? 1 : -1), c.opset);
  });
}

Val hardmax(Val x) { return cast(equal(iota(x.builder(), x.dim(-1)), top_k(x, 1, true)), x.dtype()); }

Items dropout(Call& c) {
  c.attribute("seed");
  c.attribute("ratio");
  const Val ratio = c.optional(1);
  if (c.has(2) && c.known(c[2]).integer(0) != 0 && (!ratio || c.known(ratio).real(0) != 0))
    unsupported("dropout in training mode is random");
  return {c[0], filled(c.builder, c.opset < 10 ? c[0].dtype() : DType::boolean, c[0].shape(), 1)};
}

}  // namespace

Val log_softmax(Val x) {
  const Val shifted = x - reduce(op::reduce_max, x, {-1});
  return shifted - log(reduce(op::reduce_sum, exp(shifted), {-1}));
}

Val over_rows(Val (*function)(Val), Val x, int64_t axis, int64_t opset) {
  axis = normalize_axis(axis, x.rank());
  if (opset >= 13) return move_axis(function(move_axis(x, axis, -1)), -1, axis);
  return reshape(function(reshape(x, part_of(x.shape(), 0, axis, {product(x.shape(), axis)}))), x.shape());
}

Val named_activation(std::string name, Val x, const std::function<double(double)>& take) {
  name = lower_case(name);
  if (name == "relu") return maximum(x, 0);
  if (name == "tanh") return tanh(x);
  if (name == "sigmoid") return sigmoid(x);
  if (name == "softsign") return softsign(x);
  if (name == "softplus") return softplus(x);
  if (name == "leakyrelu") return leaky(x, take(0.01));
  if (name == "elu") return elu(x, take(1));
  if (name == "thresholdedrelu") return select(less(take(1), x), x, 0);
  const double alpha = take(name == "hardsigmoid" ? 0.2 : 1);
  const double beta = take(name == "hardsigmoid" ? 0.5 : name == "affine" ? 0 : 1);
  if (name == "hardsigmoid") return hard_sigmoid(x, alpha, beta);
  if (name == "affine") return x * alpha + beta;
  if (name == "scaledtanh") return tanh(x * beta) * alpha;
  if (name == "clip") return clamp(x, alpha, beta);
  unsupported("the activation {} is not supported", display(name));
}

Operators activation_operators() {
  return {
      {"Relu", [](Call& c) { return maximum(c[0], 0); }},
      {"Sigmoid", [](Call& c) { return sigmoid(c[0]); }},
      {"Tanh", [](Call& c) { return tanh(c[0]); }},
      {"PRelu", [](Call& c) { return leaky(c[0], c[1]); }},
      {"Gelu",
       [](Call& c) {
         return apply(c.choice("approximate", {"none", "tanh"}) == "none" ? op::gelu : op::gelu_tanh, c[0]);
       }},
      activation("LeakyRelu", [](Call& c, Val x) { return leaky(x, c.real("alpha", 0.01)); }),
      activation("ThresholdedRelu", [](Call& c, Val x) { return select(less(c.real("alpha", 1), x), x, 0); }),
      activation("Elu", [](Call& c, Val x) { return elu(x, c.real("alpha", 1)); }),
      activation("Celu",
                 [](Call& c, Val x) {
                   const double alpha = c.real("alpha", 1);
                   if (alpha == 0) invalid("it divides by alpha, which is 0");
                   return select(less(x, 0), (exp(x / alpha) - 1) * alpha, x);
                 }),
      activation("Selu",
                 [](Call& c, Val x) {
                   return elu(x, c.real("alpha", 1.67326319217681884765625)) *
                          c.real("gamma", 1.05070102214813232421875);
                 }),
      activation("HardSigmoid",
                 [](Call& c, Val x) { return hard_sigmoid(x, c.real("alpha", 0.2), c.real("beta", 0.5)); }),
      activation("HardSwish", [](Call&, Val x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }),
      activation("Swish", [](Call& c, Val x) { return x * sigmoid(x * c.real("alpha", 1)); }),
      activation("Softplus", [](Call&, Val x) { return softplus(x); }),
      activation("Softsign", [](Call&, Val x) { return softsign(x); }),
      activation("Mish", [](Call&, Val x) { return x * tanh(softplus(x)); }),
      activation("Shrink",
                 [](Call& c, Val x) {
                   const double bias = c.real("bias", 0);
                   const double limit = c.real("lambd", 0.5);
                   if (!is_float(x.dtype())) x = cast(x, DType::f64);
                   return select(less(x, -limit), x + bias, select(less(limit, x), x - bias, 0));
                 }),
      along_rows("Softmax", softmax),
      along_rows("LogSoftmax", log_softmax),
      along_rows("Hardmax", hardmax),
      {"Dropout", dropout, "not in training mode"},
  };
}

}  // namespace ingot::onnx_import
