// Operations with the IR's freedom, built from TOSA's operators within the target's limits.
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
/// Calls `body` on x and `axis`; or, if the rank is too high, on x as [outer, axis, inner] and 1.
Ref along(Ref x, int64_t axis, const std::function<Ref(Ref, int64_t)>& body);

// ---- arithmetic.cpp

/// `operands` broadcast, and `parameters` follow them.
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
/// Of the last axis, which stays.
Ref argmax(Ref x);
/// (x − zero_point) × ratio + result_zero_point, saturated. One ratio, or one for each index of the last axis.
Ref rescale(Ref x, int64_t zero_point, std::span<const double> ratios, DType result, int64_t result_zero_point);

// ---- products.cpp

/// An operand of a product.
struct Factor {
  Ref stored;
  int64_t zero_point = 0;
};

/// What products of `dtype` are summed to.
DType sum_type(DType dtype);
/// As the IR's conv. `bias` has the sum's type.
Ref conv(const Factor& x, const Factor& weights, Ref bias, const Window& window, int64_t groups);
/// [..., k] by a row of weights for each output, as a convolution: that is where an NPU expects weights.
Ref fully_connected(const Factor& x, const Factor& rows, Ref bias);
/// As the IR's matmul.
Ref matmul(const Factor& a, const Factor& b);
/// Whether MAX_POOL2D or AVG_POOL2D can do this pool.
bool has_pool_operator(const Node& pool, const Target& target);
Ref max_pool(Ref x, const Node& pool);
Ref average_pool(const Factor& x, const Node& pool);
/// The sum of each window of an average that has no operator; and 1 / count, for each.
Ref window_sums(const Factor& x, const Node& pool);
Tensor window_shares(const Node& pool);

}  // namespace ingot::tosa
