#include "frontends/onnx/ops/helpers.h"

#include <algorithm>

namespace ingot::onnx_import {

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Shape part_of(const Shape& shape, size_t begin, size_t end, const Shape& more) {
  end = std::min(end, shape.size());
  return joined({shape.begin() + std::min(begin, end), shape.begin() + end}, more);
}

Val positions(Builder& builder, const Dim& length, int64_t axis, int64_t rank, DType dtype) {
  return along_axis(cast(iota(builder, length), dtype), axis, rank);
}

Val stack(Vals parts, int64_t axis) {
  for (Val& part : parts) part = unsqueeze(part, axis);
  return concat(parts, axis);
}

Val pick(Val x, int64_t axis, const Dim& index) { return squeeze(slice(x, axis, index, 1), axis); }

Vals split_by(Val x, int64_t axis, const Shape& sizes) {
  Vals parts;
  Dim start;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  x.builder().require_equal(start, x.dim(axis), "the sum of the parts and the size of the axis");
  return parts;
}

Vals split_evenly(Val x, int64_t axis, int64_t parts) {
  return split_by(x, axis, Shape(parts, floor_div(x.dim(axis), parts)));
}

Val repeat_each(Val x, int64_t axis, const Dim& times) {
  if (times == 1) return x;
  axis = normalize_axis(axis, x.rank());
  Shape copies = x.shape();
  Shape merged = x.shape();
  copies.insert(copies.begin() + axis + 1, times);
  merged[axis] *= times;
  return reshape(broadcast(unsqueeze(x, axis + 1), copies), merged);
}

Val channels_last(Val x) { return move_axis(x, 1, -1); }
Val channels_first(Val x) { return move_axis(x, -1, 1); }

Val widened(Val x) { return x && is_float(x.dtype()) && size_of(x.dtype()) < 4 ? cast(x, DType::f32) : x; }

Val floored_remainder(Val a, Val b) {
  const Val remainder = apply(op::rem, a, b);
  return select((less(remainder, 0) & less(0, b)) | (less(0, remainder) & less(b, 0)), remainder + b, remainder);
}

Val flat_index(const Vals& indices, const Shape& shape) {
  Builder& builder = indices[0].builder();
  Val flat = builder.dim(0);
  Val in_range = builder.scalar(DType::boolean, 1);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Val extent = builder.dim(shape[axis]);
    Val index = cast(indices[axis], DType::i64);
    index = select(less(index, 0), index + extent, index);
    in_range = in_range & less_equal(0, index) & less(index, extent);
    flat = flat * extent + index;
  }
  return select(in_range, flat, builder.dim(INT64_MAX));
}

Val element_places(const Shape& shape, Val indices, int64_t axis) {
  const int64_t rank = std::ssize(shape);
  if (indices.rank() != rank) invalid("expected indices of rank {}, found {}", rank, indices.type().text());
  axis = normalize_axis(axis, rank);
  Vals coordinates;
  for (int64_t k = 0; k < rank; ++k)
    coordinates.push_back(k == axis ? indices : positions(indices.builder(), indices.dim(k), k, rank));
  return flat_index(coordinates, shape);
}

Val gather_elements(Val x, Val indices, int64_t axis) {
  return gather(flatten(x), element_places(x.shape(), indices, axis), 0);
}

Val true_places(Call& call, Val mask) {
  Builder& builder = call.builder;
  const Dim length = mask.dim(0);
  const Val ones = cast(mask, DType::i64);
  const Dim count = call.measured(reduce(op::reduce_sum, ones, {0}), {0, inherited_bound(length)});
  // The false elements are all scattered to one extra slot at the end, which is then dropped.
  const Val slots = select(mask, builder.emit(op::cumsum, {ones}, {{"axis", int64_t{0}}}) - 1, builder.dim(length));
  return slice(scatter(filled(builder, DType::i64, {length + 1}, 0), slots, iota(builder, length)), 0, 0, count);
}

Val numpy_matmul(Val a, Val b, const std::function<Val(Val, Val)>& multiply) {
  if (a.rank() == 0 || b.rank() == 0) invalid("cannot multiply {} by {}", a.type().text(), b.type().text());
  if (a.rank() == 1) return squeeze(numpy_matmul(unsqueeze(a, 0), b, multiply), b.rank() == 1 ? -1 : -2);
  if (b.rank() == 1) return squeeze(numpy_matmul(a, unsqueeze(b, 1), multiply), -1);
  // A kernel is faster for a depth that it knows.
  if (!a.dim(-1).is_static() && b.dim(-2).is_static()) {
    const Dim depth = a.builder().require_equal(
        a.dim(-1), b.dim(-2), fmt::format("the inner sizes of {} and {}", to_text(a.shape()), to_text(b.shape())));
    a = slice(a, -1, 0, depth);
  }
  const int64_t rank = std::max(a.rank(), b.rank());
  return multiply(with_rank(a, rank), b.rank() == 2 ? b : with_rank(b, rank));
}

Val split_heads(Val x, int64_t heads) {
  if (x.rank() != 3 || heads < 1) invalid("cannot split {} into {} heads", x.type().text(), heads);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)}), {0, 2, 1, 3});
}

Val merge_heads(Val x) { return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)}); }

Val additive_mask(Val allowed, DType dtype, double penalty) {
  return select(allowed, allowed.builder().scalar(dtype, 0), penalty);
}

Val rotate(Val x, Val cos, Val sin, bool interleaved) {
  const Dim half = cos.dim(-1);
  const Val first = slice(x, -1, 0, half, interleaved ? 2 : 1);
  const Val second = slice(x, -1, interleaved ? 1 : half, half, interleaved ? 2 : 1);
  const Vals turned{first * cos - second * sin, first * sin + second * cos};
  const Val rotated =
      interleaved ? reshape(stack(turned, -1), part_of(x.shape(), 0, x.rank() - 1, {half * 2})) : concat(turned, -1);
  return concat({rotated, slice(x, -1, half * 2, x.dim(-1) - half * 2)}, -1);
}

}  // namespace ingot::onnx_import
