// Pieces that several families of operators are made of.
#pragma once

#include "frontends/onnx/call.h"

namespace ingot::onnx_import {

/// shape[begin:end], then `more`.
Shape part_of(const Shape& shape, size_t begin, size_t end = SIZE_MAX, const Shape& more = {});
Shape joined(Shape first, const Shape& second);

/// 0, 1, … along one axis of a tensor of `rank`.
Val positions(Builder& builder, const Dim& length, int64_t axis, int64_t rank, DType dtype = DType::i64);
Val stack(Vals parts, int64_t axis);
/// x[..., index, ...] for a constant index, without that axis.
Val pick(Val x, int64_t axis, const Dim& index);
Vals split_evenly(Val x, int64_t axis, int64_t parts);
Vals split_by(Val x, int64_t axis, const Shape& sizes);
/// Repeats each element `times` times along the axis.
Val repeat_each(Val x, int64_t axis, const Dim& times);
Val channels_last(Val x);
Val channels_first(Val x);
/// f32 for the floats narrower than it.
Val widened(Val x);
/// `addend` may be absent.
inline Val plus(Val x, Val addend) { return addend ? x + addend : x; }
/// The remainder with the divisor's sign.
Val floored_remainder(Val a, Val b);

/// Combines one index for each axis of `shape` into a flat index. If any is out of range for its axis, so is the
/// result, which gather and scatter then refuse.
Val flat_index(const Vals& indices, const Shape& shape);
/// For each element of `indices`, the flat index in `shape` that ONNX's GatherElements means by it.
Val element_places(const Shape& shape, Val indices, int64_t axis);
Val gather_elements(Val x, Val indices, int64_t axis);
/// The indices of the true elements of a vector.
Val true_places(Call& call, Val mask);

/// NumPy's matmul, given the product of two operands of rank 2 or more.
Val numpy_matmul(
    Val a, Val b, const std::function<Val(Val, Val)>& multiply = [](Val x, Val y) { return matmul(x, y); });

/// [batch, length, heads × depth] to [batch, heads, length, depth], and back.
Val split_heads(Val x, int64_t heads);
Val merge_heads(Val x);
/// 0 where `allowed`, else `penalty`.
Val additive_mask(Val allowed, DType dtype, double penalty = -std::numeric_limits<double>::infinity());
/// Rotates the first 2 × cos.dim(-1) elements of each row in pairs.
Val rotate(Val x, Val cos, Val sin, bool interleaved);

/// Along the last axis.
Val log_softmax(Val x);
/// Applies softmax or a similar function along an axis. Before opset 13, that axis and all later ones count as one.
Val over_rows(Val (*function)(Val), Val x, int64_t axis, int64_t opset);
/// Applies the activation called `name`. It calls `take(default)` for each of its parameters, alpha and then beta.
Val named_activation(std::string name, Val x, const std::function<double(double otherwise)>& take);

struct DynamicallyQuantized {
  Val stored, scale, zero_point;
};
/// Quantizes to u8, over the range of the whole tensor extended to include zero.
DynamicallyQuantized quantize_dynamically(Val x);

/// An LSTM whose weights are applied by `project(values, input index of the weights, direction)`.
Items import_lstm(Call& call, const std::function<Val(Val, size_t, int64_t)>& project);

}  // namespace ingot::onnx_import
