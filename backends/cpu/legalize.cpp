#include "backends/cpu/legalize.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels/fields.h"
#include "backends/cpu/kernels/program.h"
#include "core/ops/window_taps.h"
#include "core/passes/passes.h"

namespace ingot::cpu {
namespace {

static_assert(kMaxBlendTaps <= kBlendTaps, "the kernel must take every blend that is recognized");

bool is_product(Val x) { return x.is(op::conv) || x.is(op::matmul); }
bool is_pool(Val x) { return x.is(op::max_pool) || x.is(op::avg_pool); }

Val decompose_without_kernel(Val x) {
  if (!x.node().op->decompose || x.is(op::lookup)) return {};
  constexpr const OpDef* kWithKernels[] = {&op::softmax,   &op::layer_norm, &op::rms_norm, &op::gelu,
                                           &op::gelu_tanh, &op::attention,  &op::rope,     &op::causal_attention};
  if (x.dtype() == DType::f32 && (x.is(op::variance) || (x.is(op::blend) && x.operand(1).dim(0).value() <= kBlendTaps)))
    return {};
  const bool has_kernel = std::ranges::count(kWithKernels, x.node().op) > 0 && x.dtype() != DType::f64;
  return has_kernel ? Val() : decomposed(x);
}

/// Kernels other than elementwise programs read whole lanes only.
Val widen_to_lanes(Val x) {
  const OpDef& op = *x.node().op;
  if (op.kind != OpKind::compute || x.node().inputs.empty() || x.is(op::bitcast) || x.is(op::suppress)) return {};
  if (x.is(op::block_gather) || x.is(op::lookup)) return {};
  if (x.is(op::scatter) && static_cast<Combine>(x.node().integer("combine")) == Combine::replace) return {};
  const DType dtype = x.operand(0).dtype();
  if (dtype == lane_of(dtype) || (is_product(x) && x.dtype() != dtype) || (is_pool(x) && dtype == DType::u8)) return {};
  if (is_pool(x) && dtype == DType::i8)
    return cast(with_operands(x, {cast(x.operand(0), DType::u8) ^ 128}), dtype) ^ -128;
  Vals operands = x.operands();
  for (Val& operand : operands) operand = operand.dtype() == dtype ? cast(operand, lane_of(dtype)) : operand;
  Val wide = with_operands(x, operands);
  // The extreme of no elements is the lane's own, which would wrap.
  if ((x.is(op::reduce_min) || x.is(op::reduce_max)) && !is_float(dtype)) {
    wide = clamp(wide, static_cast<double>(lowest_integer(dtype)),
                 dtype == DType::boolean ? 1 : static_cast<double>(highest_integer(dtype)));
  }
  return cast(wide, x.dtype());
}

/// The taps of `input` under the window of the conv or pool `x`.
Vals taps_of(Val x, Val input, double fill) {
  const auto [strides, dilations, pads] = window_of(x.node());
  const Ints kernel = kernel_of(x.node());
  const WindowAxis rows{kernel[0], strides[0], dilations[0], pads[0], pads[1]};
  const WindowAxis columns{kernel[1], strides[1], dilations[1], pads[2], pads[3]};
  return window_taps(input, 1, {rows, columns}, fill);
}

Val pool_by_taps(Val x) {
  const Val input = x.operand(0);
  if (x.is(op::max_pool))
    return combined(
        op::max, taps_of(x, input, is_float(x.dtype()) ? -INFINITY : static_cast<double>(lowest_integer(x.dtype()))));
  const Val ones = filled(x.builder(), x.dtype(), {1, input.dim(1), input.dim(2), 1}, 1);
  return combined(op::add, taps_of(x, input, 0)) / combined(op::add, taps_of(x, ones, 0));
}

Val conv_by_taps(Val x) {
  const int64_t groups = x.node().integer("groups");
  const Val weights = x.operand(1);
  const Dim pixels = product(x.shape(), 0, 3);
  Vals taps = taps_of(x, x.operand(0), 0);
  for (Val& tap : taps) tap = reshape(tap, {pixels, groups, weights.dim(3)});
  const Val filters = reshape(weights, {groups, floor_div(weights.dim(0), groups), product(weights.shape(), 1)});
  const Val sums = matmul(transpose(concat(taps, 2), {1, 0, 2}), transpose(filters, {0, 2, 1}));
  return reshape(transpose(sums, {1, 0, 2}), x.shape());
}

/// One row at a time, which bounds the memory by the size of the right-hand side.
Val matmul_by_rows(Val x) {
  const Val a = x.operand(0);
  const Val b = with_rank(x.operand(1), x.rank());
  const Val rows = repeat(x.builder(), a.dim(-2), {}, [&](Val row, const Vals&) {
    return Vals{squeeze(reduce(op::reduce_sum, unsqueeze(gather(a, row, -2), -1) * b, {-2}), -2)};
  })[0];
  return move_axis(rows, 0, -2);
}

/// f64 and wide integers are rare in products and pools, and need not be fast.
Val spell_out_rare_type(Val x) {
  if ((!is_product(x) && !is_pool(x)) || x.dtype() == DType::f32 || x.operand(0).dtype() == DType::u8) return {};
  if (is_pool(x)) return pool_by_taps(x);
  const Val sums = x.is(op::conv) ? conv_by_taps(x) : matmul_by_rows(x);
  return x.operands().size() > 2 ? sums + x.operand(2) : sums;
}

}  // namespace

Rules legalization_rules() {
  return {
      {"decompose", decompose_without_kernel},
      {"widen-to-lanes", widen_to_lanes},
      {"spell-out-rare-type", spell_out_rare_type},
  };
}

}  // namespace ingot::cpu
