#include <algorithm>
#include <cmath>

#include "core/passes/passes.h"

namespace ingot {
namespace {

/// The conv or matmul under `x`, if `x` is its only reader and combines it with one constant per output channel.
Val product_under_row(Val x) {
  const Val product = x.operand(0);
  if (!product.is(op::conv) && !product.is(op::matmul)) return {};
  const Val row = x.operand(1);
  const bool fits = product.has_one_use() && product.shape() == x.shape() && row.is(op::constant) && is_row(row);
  return fits && x.dim(-1).is_static() ? product : Val();
}

Val shift_into_bias(Val x) {
  const Val product = x.is(op::add) || x.is(op::sub) ? product_under_row(x) : Val();
  if (!product) return {};
  Vals operands = product.operands();
  if (operands.size() == 2) operands.push_back(x.builder().constant(Tensor(x.dtype(), {x.dim(-1).value()})));
  operands[2] = with_operands(x, {operands[2], flatten(x.operand(1))});
  return with_operands(product, operands);
}

Val scale_into_weights(Val x) {
  const Val product = x.is(op::mul) || x.is(op::div) ? product_under_row(x) : Val();
  // Narrower floats would lose accuracy in the new weights.
  if (!product || product.operand(1).dtype() != DType::f32 || !product.operand(1).is(op::constant)) return {};
  const Val scale = flatten(x.operand(1));
  // An infinite factor would turn a sum of mixed signs into NaN.
  const auto finite = [&](double factor) { return std::isfinite(x.is(op::div) ? 1 / factor : factor); };
  if (!std::ranges::all_of(scale.binding()->load().reals(), finite)) return {};
  Vals operands = product.operands();
  operands[1] = with_operands(x, {operands[1], along_axis(scale, product.is(op::conv) ? 0 : -1, operands[1].rank())});
  if (operands.size() > 2) operands[2] = with_operands(x, {operands[2], scale});
  return with_operands(product, operands);
}

Val padding_into_conv(Val x) {
  if (!x.is(op::conv) || !x.operand(0).is(op::pad)) return {};
  const Val padded = x.operand(0);
  const Shape& before = padded.node().dims("before");
  const Shape& after = padded.node().dims("after");
  const bool spatial = before[0] + after[0] + before[3] + after[3] == 0;
  if (!spatial || padded.operand(1).scalar() != x.node().integer("pad_value")) return {};
  Window window = window_of(x.node());
  const Shape more{before[1], after[1], before[2], after[2]};
  for (size_t side = 0; side < more.size(); ++side) window.pads[side] += more[side];
  const Val bias = x.operands().size() > 2 ? x.operand(2) : Val();
  return conv(padded.operand(0), x.operand(1), bias, window, x.node().integer("groups"), x.node().integer("pad_value"));
}

/// The mean over an image of a 1×1 convolution is the convolution of the mean, which has fewer channels to add up.
Val mean_before_conv(Val x) {
  if (!x.is(op::reduce_mean) || x.dtype() != DType::f32 || x.node().ints("axes") != Ints{1, 2}) return {};
  const Val product = x.operand(0);
  if (!product.is(op::conv) || product.operand(0).dtype() != DType::f32 || kernel_of(product.node()) != Ints{1, 1})
    return {};
  const Window window = window_of(product.node());
  Vals operands = product.operands();
  if (window.strides != Ints{1, 1} || window.pads != Shape(4, 0) || !provably_at_most(operands[0].dim(3) + 1, x.dim(3)))
    return {};
  operands[0] = with_operands(x, {operands[0]});
  return with_operands(product, operands);
}

}  // namespace

Rule mean_rule() { return {"mean-before-conv", mean_before_conv}; }

Rules affine_rules() {
  return {
      {"shift-into-bias", shift_into_bias},
      {"scale-into-weights", scale_into_weights},
      {"padding-into-conv", padding_into_conv},
  };
}

}  // namespace ingot
