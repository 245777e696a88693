// Operations as general as the IR's, built from TOSA operators that stay within the target's limits.
#pragma once

#include "backends/tosa/builder.h"
#include "core/ops/ops.h"

namespace ingot::tosa {

// ---- movement.cpp

Ref reshape(Ref x, const Ints& shape);
Ref transpose(Ref x, const Ints& perm);
Ref slice(Ref x, int64_t axis, int64_t start, int64_t size, int64_t step = 1);
Ref concat(const Refs& parts, int64_t axis);
/// `fill` is a stored value.
Ref pad(Ref x, const Ints& before, const Ints& after, double fill);
Ref broadcast(Ref x, const Ints& shape);
/// `indices` are i32, and negative ones count from the end.
Ref gather(Ref x, Ref indices, int64_t axis);
/// Returns body(x, axis). If the rank is too high for the target, x is reshaped to [outer, axis, inner] for the call.
Ref along(Ref x, int64_t axis, const std::function<Ref(Ref, int64_t)>& body);

// ---- arithmetic.cpp

/// `operands` are broadcast together. `parameters` are further operands that are passed unchanged.
Ref elementwise(Op op, DType result, Refs operands, const Refs& parameters = {}, const Fields& fields = {});
Ref apply(Op op, Ref x);
Ref apply(Op op, Ref a, Ref b);
Ref apply(Op op, Ref a, double b);
/// A constant of x's type and rank.
Ref like(Ref x, double value);
Ref multiply(Ref a, Ref b, int64_t shift);
Ref select(Ref condition, Ref yes, Ref no);
Ref cast(Ref x, DType dtype);
Ref clamp(Ref x, double low, double high);
Ref reduce(Op op, Ref x, const Ints& axes);
/// Along the last axis, which is kept with size 1.
Ref argmax(Ref x);
/// (x − zero_point) × ratio + result_zero_point, saturated. One ratio, or one for each index of the last axis.
Ref rescale(Ref x, int64_t zero_point, std::span<const double> ratios, DType result, int64_t result_zero_point);

// ---- products.cpp

/// An operand of a product.
struct Factor {
  Ref stored;
  int64_t zero_point = 0;
};

/// The accumulator type for products of `dtype`.
DType sum_type(DType dtype);
/// As the IR's conv. `bias` has the sum's type.
Ref conv(const Factor& x, const Factor& weights, Ref bias, const Window& window, int64_t groups);
/// Multiplies [..., k] by one row of weights per output. It emits a convolution, since that is where NPUs expect
/// weights.
Ref fully_connected(const Factor& x, const Factor& rows, Ref bias);
/// As the IR's matmul.
Ref matmul(const Factor& a, const Factor& b);
/// Calls `emit` with a window that ends exactly at the end of the padded input, as TOSA requires. A stride that
/// the NPU lacks becomes a divisor of it, and the results between are dropped.
Ref with_exact_window(Ref x, const Ints& kernel, const Window& window, const std::function<Ref(Ref, Fields)>& emit);
Ref zero_point_of(const Factor& x);

// ---- pools.cpp

/// Splits a pool whose stride the NPU lacks in two. Returns the kernel of the first, which is also its stride, and
/// leaves the second in `kernel` and `window`. The first is 1 by 1 if there is nothing to split.
Ints take_first_pool(Ref x, Ints& kernel, Window& window);
Ref max_pool(Ref x, const Node& pool);
/// Whether AVG_POOL2D can do this pool.
bool has_average_operator(const Node& pool, const Device& device);
Ref average_pool(const Factor& x, const Node& pool);
/// For an average that AVG_POOL2D cannot do: the sum of each window, and 1 / count for each window.
Ref window_sums(const Factor& x, const Ints& kernel, const Window& window);
Tensor window_shares(const Node& pool);

}  // namespace ingot::tosa
