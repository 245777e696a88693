// Σ (a - za)(b - zb) = Σ ab - za Σ (b - zb) - zb Σ a
#include "core/ops/integer_products.h"

#include <algorithm>

#include "core/support/fail.h"

namespace ingot {
namespace {

Val widened(Val x) { return cast(x, DType::i32); }

bool is_zero(Val x) {
  return x.is(op::constant) &&
         std::ranges::all_of(x.binding()->load().integers(), [](int64_t value) { return value == 0; });
}

}  // namespace

Val shifted_to(DType dtype, Val x) {
  if (x.dtype() != DType::u8 && x.dtype() != DType::i8) invalid("expected i8 or u8, found {}", x.type().text());
  return x.dtype() == dtype ? x : cast(x, dtype) ^ (dtype == DType::u8 ? 128 : -128);
}

Val integer_matmul(Val a, Val a_zero, Val b, Val b_zero) {
  for (Val* operand : {&a, &a_zero}) *operand = shifted_to(DType::u8, *operand);
  for (Val* operand : {&b, &b_zero}) *operand = shifted_to(DType::i8, *operand);
  Builder& builder = a.builder();
  Val result = matmul(a, b);
  if (!is_zero(a_zero)) {
    const Val sums = reduce(op::reduce_sum, widened(b), {-2}) - widened(b_zero) * builder.dim(b.dim(-2), DType::i32);
    result = result - widened(a_zero) * sums;
  }
  return is_zero(b_zero) ? result : result - widened(b_zero) * reduce(op::reduce_sum, widened(a), {-1});
}

Val integer_conv(Val x, Val x_zero, Val weights, Val weight_zero, const Window& window, int64_t groups) {
  for (Val* operand : {&x, &x_zero}) *operand = shifted_to(DType::u8, *operand);
  for (Val* operand : {&weights, &weight_zero}) *operand = shifted_to(DType::i8, *operand);
  Builder& builder = x.builder();
  const std::optional<double> known_zero = x_zero.scalar();
  Window inner = window;
  if (!known_zero) {
    x = pad(x, {0, window.pads[0], window.pads[2], 0}, {0, window.pads[1], window.pads[3], 0}, x_zero);
    inner.pads = Shape(4, 0);
  }
  const auto convolve = [&](Val kernel) {
    return conv(x, kernel, {}, inner, groups, static_cast<int64_t>(known_zero.value_or(0)));
  };
  const Val zeros = flatten(widened(weight_zero));
  Val result = convolve(weights);
  if (!is_zero(x_zero)) {
    const Val sums = flatten(reduce(op::reduce_sum, widened(weights), {1, 2, 3}));
    result =
        result - reshape(widened(x_zero), {}) * (sums - zeros * builder.dim(product(weights.shape(), 1), DType::i32));
  }
  if (is_zero(weight_zero)) return result;
  const Val window_sums =
      convolve(filled(builder, DType::i8, {groups, weights.dim(1), weights.dim(2), weights.dim(3)}, 1));
  if (groups == 1) return result - zeros * window_sums;
  const Val group_of_channel = iota(builder, weights.dim(0)) / builder.dim(floor_div(weights.dim(0), groups));
  return result - zeros * gather(window_sums, group_of_channel, 3);
}

}  // namespace ingot
