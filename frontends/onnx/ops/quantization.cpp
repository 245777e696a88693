// A QLinear operator becomes dequantize, the float op, quantize: the same form as a QDQ model's,
// which each back end turns into its own integer kernels.
#include "core/ops/integer_products.h"
#include "frontends/onnx/ops/geometry.h"
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

Val or_zero(Val zero_point, Builder& builder, DType dtype) {
  return zero_point ? zero_point : builder.scalar(dtype, 0);
}

/// Reshapes a per-tensor, per-axis or per-block scale or zero point so that it broadcasts against `x`.
Val spread(Call& c, Val parameter, Val x) {
  const int64_t axis = c.integer("axis", 1);
  const int64_t block = c.integer("block_size", 0);
  if (parameter.count() == 1) return reshape(parameter, {});
  if (block == 0) return along_axis(parameter, x.rank() == 1 ? 0 : axis, x.rank());
  return slice(repeat_each(parameter, axis, block), axis, 0, x.dim(axis));
}

Val quantize_linear(Call& c) {
  const Val zero_point = spread(c, or_zero(c.optional(2), c.builder, c.dtype("output_dtype", DType::u8)), c[0]);
  const DType precision =
      c.dtype("precision", c[1].dtype() == DType::f8e8m0 || !is_float(c[1].dtype()) ? DType::f32 : c[1].dtype());
  const Val scale = cast(spread(c, c[1], c[0]), precision);
  if (!c.flag("saturate", true) && is_float(zero_point.dtype()))
    return cast(widened(cast(c[0], precision) / scale) + widened(zero_point), zero_point.dtype());
  return quantize(c[0], scale, zero_point);
}

Val dequantize_linear(Call& c) {
  const DType dtype = c.dtype("output_dtype", c[1].dtype() == DType::f8e8m0 ? DType::f32 : c[1].dtype());
  const Val real = dequantize(c[0], cast(spread(c, c[1], c[0]), dtype),
                              spread(c, or_zero(c.optional(2), c.builder, c[0].dtype()), c[0]));
  const int64_t axis = c.integer("axis", 1);
  if (const auto matrix = dequantized_matrix(c[0], c[1], c.optional(2), axis, c.integer("block_size", 0)))
    c.state().blockwise.try_emplace(real.value(), *matrix, normalize_axis(axis, 2));
  return real;
}

/// A vector of parameters runs along the rows of a left operand, and along the columns of a right one.
Val for_matrix(Val parameter, bool is_left) {
  if (parameter.count() == 1) return reshape(parameter, {});
  return parameter.rank() == 1 && is_left ? unsqueeze(parameter, 1) : parameter;
}

Val matmul_integer(Call& c) {
  const Val a_zero = for_matrix(or_zero(c.optional(2), c.builder, c[0].dtype()), true);
  const Val b_zero = for_matrix(or_zero(c.optional(3), c.builder, c[1].dtype()), false);
  return numpy_matmul(c[0], c[1], [&](Val a, Val b) { return integer_matmul(a, a_zero, b, b_zero); });
}

Val qlinear_matmul(Call& c) {
  const auto operand = [&](size_t first) {
    return dequantize(c[first], widened(for_matrix(c[first + 1], first == 0)), for_matrix(c[first + 2], first == 0));
  };
  return quantize(numpy_matmul(operand(0), operand(3)), widened(for_matrix(c[6], true)), for_matrix(c[7], true));
}

Val conv_integer(Call& c) {
  const Val x_zero = reshape(or_zero(c.optional(2), c.builder, c[0].dtype()), {});
  const Val weight_zero = or_zero(c.optional(3), c.builder, c[1].dtype());
  return channels_first(import_convolution(c, c[0], c[1], x_zero, [&](Val x, Val weights, const Window& window) {
    return integer_conv(x, x_zero, weights, weight_zero, window, c.integer("group", 1));
  }));
}

Val qlinear_conv(Call& c) {
  const int64_t rank = c[3].rank();
  const Val x = dequantize(c[0], reshape(c[1], {}), reshape(c[2], {}));
  const Val weights = dequantize(c[3], along_axis(c[4], 0, rank), along_axis(c[5], 0, rank));
  const Val bias = c.has(8) ? dequantize(c[8], flatten(c[4]) * flatten(c[1]), c.builder.scalar(DType::i32, 0)) : Val();
  return quantize(c.as_operator("Conv", {x, weights, bias}), reshape(c[6], {}), reshape(c[7], {}));
}

}  // namespace

DynamicallyQuantized quantize_dynamically(Val x) {
  const auto extreme = [&](const OpDef& op) {
    return reshape(
        reduce(op, reduce(op, with_rank(x, std::max<int64_t>(x.rank(), 1)), {-1}), axis_range(0, x.rank() - 1)), {});
  };
  const Val low = minimum(extreme(op::reduce_min), 0);
  const Val high = maximum(extreme(op::reduce_max), 0);
  const Val scale = select(equal(high, low), 1, (high - low) / 255);
  const Val zero_point = cast(apply(op::round, clamp(0 - low / scale, 0, 255)), DType::u8);
  return {quantize(x, scale, zero_point), scale, zero_point};
}

Operators quantization_operators() {
  return {
      {"QuantizeLinear", quantize_linear},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear",
       [](Call& c) {
         const auto [stored, scale, zero_point] = quantize_dynamically(c[0]);
         return Vals{stored, scale, zero_point};
       }},
      {"MatMulInteger", matmul_integer},
      {"ConvInteger", conv_integer},
      {"QLinearMatMul", qlinear_matmul},
      {"QLinearConv", qlinear_conv},
  };
}

}  // namespace ingot::onnx_import
