#include <algorithm>
#include <cmath>

#include "backends/tosa/ops.h"

namespace ingot::tosa {
namespace {

constexpr int64_t kLargestShift = 62;

/// Lowers the rank by merging adjacent axes along which the same operands broadcast. Returns the unmerged result shape.
Ints coalesce(Refs& operands) {
  Ints result(operands[0].rank(), 1);
  std::vector<Ints> shapes(operands.size(), Ints{1});
  std::vector<bool> previous;
  for (int64_t axis = 0; axis < std::ssize(result); ++axis) {
    std::vector<bool> spans;
    for (const Ref operand : operands) {
      spans.push_back(operand.dim(axis) > 1);
      result[axis] = std::max(result[axis], operand.dim(axis));
    }
    if (result[axis] == 1) continue;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!previous.empty() && spans != previous) shapes[i].push_back(1);
      shapes[i].back() *= operands[i].dim(axis);
    }
    previous = spans;
  }
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = reshape(operands[i], shapes[i]);
  return result;
}

/// ratio ≈ multiplier / 2^shift, with the multiplier as large as `bits` allow.
std::pair<int64_t, int64_t> multiplier_and_shift(double ratio, int bits) {
  int exponent = 0;
  std::frexp(ratio, &exponent);
  const int shift = std::min<int>(bits - exponent, kLargestShift);
  const int64_t multiplier = std::llround(std::ldexp(ratio, shift));
  return multiplier >> bits != 0 ? std::pair<int64_t, int64_t>(multiplier / 2, shift - 1)
                                 : std::pair<int64_t, int64_t>(multiplier, shift);
}

/// Whether this is a product's result, perhaps with the rows and columns dropped that a smaller stride made.
bool is_product(Ref x) {
  if (x.is(Op::reshape) || x.is(Op::slice) || x.is(Op::pad)) return is_product(x.operands()[0]);
  return x.is(Op::conv2d) || x.is(Op::depthwise_conv2d) || x.is(Op::matmul);
}

/// A slice or a pad of `source`, like the one that made `moved`.
Ref moved_like(Ref moved, Ref source) {
  Refs operands = moved.operands();
  operands[0] = source;
  if (moved.is(Op::pad)) operands[2] = source.builder().scalar(source.dtype(), 0);
  return source.builder().emit(moved.is(Op::pad) ? Op::pad : Op::slice, source.dtype(), operands);
}

/// Along one axis, in pieces that the device takes.
Ref reduce_axis(Op op, Ref x, int64_t axis) {
  const int64_t extent = x.dim(axis);
  if (op != Op::reduce_sum || extent <= x.device().most_extent)
    return x.builder().emit(op, x.dtype(), {x}, {.axis = axis});
  return apply(Op::add, reduce_axis(op, slice(x, axis, 0, extent / 2), axis),
               reduce_axis(op, slice(x, axis, extent / 2, extent - extent / 2), axis));
}

}  // namespace

Ref elementwise(Op op, DType result, Refs operands, const Refs& parameters, const Fields& fields) {
  GraphBuilder& builder = operands[0].builder();
  const Ints shape = builder.allows_rank(operands[0].rank()) ? Ints() : coalesce(operands);
  operands.insert(operands.end(), parameters.begin(), parameters.end());
  const Ref computed = builder.emit(op, result, operands, fields);
  return shape.empty() ? computed : reshape(computed, shape);
}

Ref apply(Op op, Ref x) {
  const Refs zero_points(op == Op::negate ? 2 : 0, x.builder().scalar(x.dtype(), 0));
  return elementwise(op, x.dtype(), {x}, zero_points);
}

Ref apply(Op op, Ref a, Ref b) {
  if (op == Op::mul) return multiply(a, b, 0);
  return elementwise(op, op >= Op::equal && op <= Op::greater_equal ? DType::boolean : a.dtype(), {a, b});
}

Ref apply(Op op, Ref a, double b) { return apply(op, a, like(a, b)); }

Ref like(Ref x, double value) { return x.builder().scalar(x.dtype(), value, x.rank()); }

Ref multiply(Ref a, Ref b, int64_t shift) {
  return elementwise(Op::mul, is_float(a.dtype()) ? a.dtype() : DType::i32, {a, b},
                     {a.builder().scalar(DType::i8, static_cast<double>(shift))});
}

Ref select(Ref condition, Ref yes, Ref no) { return elementwise(Op::select, yes.dtype(), {condition, yes, no}); }

Ref cast(Ref x, DType dtype) { return x.dtype() == dtype ? x : elementwise(Op::cast, dtype, {x}); }

Ref clamp(Ref x, double low, double high) {
  if (x.dtype() != DType::i32) return elementwise(Op::clamp, x.dtype(), {x}, {}, {.low = low, .high = high});
  if (low > INT32_MIN) x = apply(Op::maximum, x, low);
  return high < INT32_MAX ? apply(Op::minimum, x, high) : x;
}

Ref reduce(Op op, Ref x, const Ints& axes) {
  for (size_t end = axes.size(); end > 0;) {
    // Neighbouring axes are reduced as one.
    size_t begin = end - 1;
    while (begin > 0 && axes[begin - 1] == axes[begin] - 1) --begin;
    const int64_t axis = axes[begin];
    Ints joined = x.shape();
    Ints result = x.shape();
    for (size_t i = begin; i < end; ++i) result[axes[i]] = joined[axes[i]] = 1;
    joined[axis] = x.count() / element_count(result);
    const auto emit = [&](Ref view, int64_t at) { return reduce_axis(op, view, at); };
    if (joined[axis] > 1) x = reshape(along(reshape(x, joined), axis, emit), result);
    end = begin;
  }
  return x;
}

Ref argmax(Ref x) {
  Ints shape = x.shape();
  shape.back() = 1;
  // ARGMAX does not take i32, so it is applied to flags that mark the elements equal to the maximum.
  if (x.dtype() == DType::i32) x = cast(apply(Op::equal, x, reduce(Op::reduce_max, x, {x.rank() - 1})), DType::i8);
  if (!x.builder().allows_rank(x.rank())) x = reshape(x, {element_count(shape), x.dim(-1)});
  return reshape(x.builder().emit(Op::argmax, DType::i32, {x}, {.axis = x.rank() - 1}), shape);
}

Ref rescale(Ref x, int64_t zero_point, std::span<const double> ratios, DType result, int64_t result_zero_point) {
  GraphBuilder& builder = x.builder();
  const bool per_channel = ratios.size() > 1;
  // Put the RESCALE directly after the product: NPUs fuse the two, and TOSA cannot reshape or concatenate i48.
  const auto at_source = [&] { return rescale(x.operands()[0], zero_point, ratios, result, result_zero_point); };
  if (x.is(Op::reshape) && size_of(x.dtype()) > 2) {
    const Ref source = x.operands()[0];
    if (!per_channel || is_product(source) || (source.rank() > 0 && source.dim(-1) == x.dim(-1)))
      return reshape(at_source(), x.shape());
  }
  // No other slice or pad is applied to such sums, and the padding is sliced off again.
  if ((x.is(Op::slice) || x.is(Op::pad)) && (per_channel || x.dtype() == kInt48) && is_product(x))
    return moved_like(x, at_source());
  if (x.is(Op::concat) && x.fields().axis == x.rank() - 1 && std::ranges::all_of(x.operands(), is_product)) {
    Refs parts = x.operands();
    for (Ref& part : parts) {
      const size_t channels = per_channel ? part.dim(-1) : 1;
      part = rescale(part, zero_point, ratios.first(channels), result, result_zero_point);
      if (per_channel) ratios = ratios.subspan(channels);
    }
    return concat(parts, x.rank() - 1);
  }

  const bool scale32 = x.dtype() != kInt48;
  Tensor multipliers(scale32 ? DType::i32 : DType::i16, {std::ssize(ratios)});
  Tensor shifts(DType::i8, multipliers.shape());
  for (int64_t i = 0; i < shifts.count(); ++i) {
    const auto [multiplier, shift] = multiplier_and_shift(ratios[i], scale32 ? 31 : 15);
    multipliers.set_integer(i, multiplier);
    shifts.set_integer(i, shift);
  }
  const Rounding rounding = scale32 && builder.target().has(kExtDoubleRound) ? Rounding::twice : Rounding::single;
  const Ref view = builder.allows_rank(x.rank()) ? x : reshape(x, {x.count() / x.dim(-1), x.dim(-1)});
  const Refs operands{view, builder.constant(multipliers), builder.constant(shifts),
                      builder.scalar(x.dtype(), static_cast<double>(zero_point)),
                      builder.scalar(result, static_cast<double>(result_zero_point))};
  return reshape(builder.emit(Op::rescale, result, operands,
                              {.rounding = rounding, .scale32 = scale32, .per_channel = per_channel}),
                 x.shape());
}

}  // namespace ingot::tosa
