#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/ir/fold.h"
#include "core/ops/integer_products.h"
#include "core/ops/interpolation.h"
#include "core/support/fail.h"
#include "frontends/tosa/operators.h"

namespace ingot::tosa {
namespace {

Val integers(Builder& builder, const Ints& shape, const Ints& values) {
  return builder.constant(Tensor::of_integers(DType::i64, shape, values));
}

/// Limits the size of a table that is computed while importing.
void require_small(const Ints& shape) {
  if (element_count(shape) > int64_t{1} << 26)
    unsupported("it needs a table of {}, past the limit of 2^26 elements", to_text(shape));
}

/// Of the last two spatial axes.
Window window_from(const Fields& fields) {
  const auto last = [](const Ints& values, int64_t count) { return Ints(values.end() - count, values.end()); };
  return {last(fields.stride, 2), fields.dilation.empty() ? Ints{1, 1} : last(fields.dilation, 2),
          to_shape(last(fields.pad, 4))};
}

/// Computes a product of 16-bit values as two 8-bit products, which have fast kernels. Each is exact for fewer than
/// 2^15 terms.
Val by_bytes(Val x, const std::function<Val(Val)>& product) {
  const Val high = cast(product(cast(apply(op::shr, x, 8), DType::i8)), DType::i64);
  return high * 256 + cast(product(cast(x, DType::u8)), DType::i64);
}
constexpr int64_t kMaxByteTerms = 1 << 15;

Val zero_of(Val x) { return x.builder().scalar(x.dtype(), 0); }

/// Whether some 8-bit input could take a sum of products with these weights past i32.
bool may_overflow(Val weights, Val zero_point) {
  const int64_t terms = product(weights.shape(), 1).value();
  if (terms < kMaxByteTerms) return false;
  const std::optional<Tensor> totals =
      evaluate_constant(reduce(op::reduce_sum, abs(centred(weights, zero_point, DType::i32)), {1, 2, 3}));
  return !totals || terms > INT32_MAX / 255 || range_of(*totals).high * 255 > INT32_MAX;
}

/// Requires that `sums`, which are i64, fit the accumulator, and returns them in its type.
Val checked_sums(const Call& call, Val sums) {
  const Range range = call.result.dtype == kInt48 ? Range{-0x1p47, 0x1p47 - 1} : range_of(DType::i32);
  call.requirements.within(call, sums, range, "its sums overflow the accumulator");
  return cast(sums, call.result.dtype);
}

/// Without the bias. Floats are summed in f32.
Val convolve(const Call& call, Val x, Val weights, const Window& window, int64_t groups) {
  if (is_float(x.dtype())) return conv(cast(x, DType::f32), cast(weights, DType::f32), {}, window, groups);
  const Val kernel = cast(weights, DType::i8);
  const Val kernel_zero = cast(call.in[4], DType::i8);
  if (x.dtype() == DType::i8 && !may_overflow(kernel, kernel_zero))
    return integer_conv(x, call.in[3], kernel, kernel_zero, window, groups);
  if (product(weights.shape(), 1).value() >= kMaxByteTerms) {
    return conv(centred(x, call.in[3], DType::i64), centred(kernel, kernel_zero, DType::i64), {}, window, groups);
  }
  return by_bytes(x, [&](Val part) { return integer_conv(part, zero_of(part), kernel, kernel_zero, window, groups); });
}

/// A sum of 2-D convolutions, one for each layer of the kernel.
Val convolve_3d(const Call& call) {
  const Fields& fields = call.fields();
  const Val x = pad_axis(call.in[0], 1, fields.pad[0], fields.pad[1], call.in[3]);
  const int64_t depth = call.result.shape[1];
  require_few_taps({call.in[1].dim(1).value()});
  Val total;
  for (int64_t layer = 0; layer < call.in[1].dim(1).value(); ++layer) {
    const Val images = reshape(slice(x, 1, layer * fields.dilation[0], depth, fields.stride[0]),
                               {x.dim(0) * depth, x.dim(2), x.dim(3), x.dim(4)});
    const Val sums = convolve(call, images, squeeze(slice(call.in[1], 1, layer, 1), 1), window_from(fields), 1);
    const Val term = is_float(sums.dtype()) ? sums : wide(sums);
    total = total ? total + term : term;
  }
  return reshape(total, to_shape(call.result.shape));
}

/// Inserts zeros between the input's elements, and convolves it with the mirrored kernel.
Val convolve_transposed(const Call& call) {
  const Fields& fields = call.fields();
  Val x = call.in[0];
  Window window;
  for (int64_t axis = 1; axis <= 2; ++axis) {
    const int64_t stride = fields.stride[axis - 1];
    Shape spread = x.shape();
    spread[axis] *= stride;
    x = reshape(pad_axis(unsqueeze(x, axis + 1), axis + 1, 0, stride - 1, call.in[3]), spread);
    x = slice(x, axis, 0, spread[axis] - stride + 1);
    for (const int64_t side : {2 * axis - 2, 2 * axis - 1})
      window.pads[side] = call.in[1].dim(axis) - 1 + fields.pad[side];
  }
  return convolve(call, x, reverse(reverse(call.in[1], 1), 2), window, 1);
}

Val import_convolution(const Call& call) {
  const Val weights = call.in[1];
  Val sums;
  if (call.node.op == Op::conv2d) {
    sums = convolve(call, call.in[0], weights, window_from(call.fields()), 1);
  } else if (call.node.op == Op::depthwise_conv2d) {
    const Val kernel =
        reshape(transpose(weights, {2, 3, 0, 1}), {weights.dim(2) * weights.dim(3), weights.dim(0), weights.dim(1), 1});
    sums = convolve(call, call.in[0], kernel, window_from(call.fields()), weights.dim(2).value());
  } else {
    sums = call.node.op == Op::conv3d ? convolve_3d(call) : convolve_transposed(call);
  }
  if (is_float(sums.dtype())) return call.as_result(sums + cast(call.in[2], sums.dtype()));
  checked_sums(call, wide(sums) + wide(call.in[2]));
  // If the sums are i32, the bias is added in i32 too, so that the addition can be fused with the convolution.
  return cast(sums + cast(call.in[2], sums.dtype()), call.result.dtype);
}

Val import_matmul(const Call& call) {
  const Val a = call.in[0];
  const Val b = call.in[1];
  if (is_float(a.dtype())) return call.as_result(matmul(cast(a, DType::f32), cast(b, DType::f32)));
  if (a.dim(2).value() >= kMaxByteTerms)
    return checked_sums(call, matmul(centred(a, call.in[2], DType::i64), centred(b, call.in[3], DType::i64)));
  if (a.dtype() == DType::i8) return integer_matmul(a, call.in[2], b, call.in[3]);
  return by_bytes(a, [&](Val left) {
    return by_bytes(b, [&](Val right) { return integer_matmul(left, zero_of(left), right, zero_of(right)); });
  });
}

Val import_max_pool(const Call& call) {
  const auto pooled = [&](Val x) { return pool(op::max_pool, x, call.fields().kernel, window_from(call.fields())); };
  const Val x = call.in[0];
  const Val cleaned = without_nan(call, x, -INFINITY);
  return cleaned == x ? pooled(x) : select(less(0, pooled(cast(equal(x, x), DType::f32))), pooled(cleaned), NAN);
}

Val import_average_pool(const Call& call) {
  const Fields& fields = call.fields();
  const Val x = call.in[0];
  const Window window = window_from(fields);
  if (is_float(x.dtype())) return cast(pool(op::avg_pool, cast(x, DType::f32), fields.kernel, window), x.dtype());
  Builder& builder = call.builder();
  const Val ones = filled(builder, DType::i8, {x.dim(3), fields.kernel[0], fields.kernel[1], 1}, 1);
  const auto sum = [&](Val part, Val zero) {
    return integer_conv(part, zero, ones, zero_of(ones), window, x.dim(3).value());
  };
  const Val sums = x.dtype() == DType::i8 ? cast(sum(x, call.in[1]), DType::i64)
                                          : by_bytes(x, [&](Val part) { return sum(part, zero_of(part)); });

  const auto taps = [&](int64_t axis, int64_t place) {
    const int64_t start = place * fields.stride[axis] - fields.pad[2 * axis];
    return std::min(start + fields.kernel[axis], x.dim(axis + 1).value()) - std::max<int64_t>(start, 0);
  };
  const Ints shape{1, call.result.shape[1], call.result.shape[2], 1};
  require_small(shape);
  Ints multipliers;
  Ints shifts;
  for (int64_t pixel = 0; pixel < element_count(shape); ++pixel) {
    const int64_t count = taps(0, pixel / shape[2]) * taps(1, pixel % shape[2]);
    const auto bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count - 1)));
    multipliers.push_back((((int64_t{1} << 30) + 1) << bits) / count);
    shifts.push_back(30 + bits);
  }
  const Val multiplier = integers(builder, shape, multipliers);
  const Val average = apply_scale(sums, multiplier, integers(builder, shape, shifts));
  return saturate(average + cast(call.in[2], DType::i64), x.dtype());
}

Val import_resize(const Call& call) {
  Builder& builder = call.builder();
  const Ints scale = call.known(1);
  const Ints offset = call.known(2);
  const bool is_nearest = call.fields().resize_mode == ResizeMode::nearest;
  const bool is_real = is_float(call.result.dtype);
  Val x = is_nearest ? call.in[0] : cast(call.in[0], is_real ? DType::f32 : call.result.dtype);
  for (int64_t axis = 1; axis <= 2; ++axis) {
    const int64_t unit = scale[2 * axis - 2];
    // Positions are exact fractions: a whole index, and a remainder in units of 1 / `unit`.
    Ints wholes;
    Ints remainders;
    for (int64_t place = 0; place < call.result.shape[axis]; ++place) {
      const int64_t position = place * scale[2 * axis - 1] + offset[axis - 1];
      wholes.push_back(floor_div(position, unit).value());
      remainders.push_back(position - wholes.back() * unit);
      if (is_nearest && 2 * remainders.back() >= unit) ++wholes.back();
    }
    const auto vector = [&](const Ints& values) { return integers(builder, {std::ssize(values)}, values); };
    const auto valid = [&](const Ints& indices, int64_t step) {
      Ints result;
      for (const int64_t index : indices)
        result.push_back(std::clamp<int64_t>(index + step, 0, x.dim(axis).value() - 1));
      return vector(result);
    };
    if (is_nearest) {
      x = gather(x, valid(wholes, 0), axis);
      continue;
    }
    const Val part = cast(vector(remainders), x.dtype());
    x = blend_along(x, axis, {{valid(wholes, 0), static_cast<double>(unit) - part}, {valid(wholes, 1), part}});
    if (is_real) x = x / static_cast<double>(unit);
  }
  return cast(x, call.result.dtype);
}

/// A discrete Fourier transform along the last axis, as a matrix product, keeping `bins`.
Vals transform_rows(const Vals& parts, int64_t bins, double direction) {
  const int64_t length = parts[0].dim(-1).value();
  require_small({length, bins});
  Tensor cosines(DType::f32, {length, bins});
  Tensor sines(DType::f32, {length, bins});
  for (int64_t i = 0; i < cosines.count(); ++i) {
    const double turn = static_cast<double>(i / bins * (i % bins) % length) / static_cast<double>(length);
    cosines.set_real(i, std::cos(2 * std::numbers::pi * turn));
    sines.set_real(i, direction * std::sin(2 * std::numbers::pi * turn));
  }
  const Val c = parts[0].builder().constant(cosines);
  const Val s = parts[0].builder().constant(sines);
  if (parts.size() == 1) return {matmul(parts[0], c), matmul(parts[0], s)};
  return {matmul(parts[0], c) - matmul(parts[1], s), matmul(parts[0], s) + matmul(parts[1], c)};
}

Vals import_fourier(const Call& call) {
  Vals parts = call.in;
  for (const int64_t axis : {2, 1}) {
    parts = transform_rows(parts, call.result.shape[axis], call.fields().inverse ? 1 : -1);
    for (Val& part : parts) part = transpose(part, {0, 2, 1});
  }
  return parts;
}

}  // namespace

Vals import_tensor_operator(const Call& call) {
  switch (call.node.op) {
    case Op::matmul: return {import_matmul(call)};
    case Op::max_pool2d: return {import_max_pool(call)};
    case Op::avg_pool2d: return {import_average_pool(call)};
    case Op::resize: return {import_resize(call)};
    case Op::fft2d:
    case Op::rfft2d: return import_fourier(call);
    default: return {import_convolution(call)};
  }
}

}  // namespace ingot::tosa
