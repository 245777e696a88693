#include <algorithm>
#include <utility>

#include "backends/tosa/ops.h"
#include "core/support/fail.h"

namespace ingot::tosa {
namespace {

/// A gather of more runs than this is not worth turning into slices.
constexpr size_t kMaxRuns = 8;
/// f32 holds every integer up to here.
constexpr int64_t kExactInFloat = 1 << 24;

Ints around(const Ints& shape, int64_t axis) {
  return {element_count(std::span(shape).first(axis)), shape[axis], element_count(std::span(shape).subspan(axis + 1))};
}

Ints with(Ints values, int64_t axis, int64_t value) {
  values[axis] = value;
  return values;
}

Ref tile(Ref x, const Ints& multiples) {
  return x.builder().emit(Op::tile, x.dtype(), {x, x.builder().sizes(multiples)});
}

Ref contiguous_slice(Ref x, int64_t axis, int64_t start, int64_t size) {
  if (size == x.dim(axis)) return x;
  return along(x, axis, [&](Ref view, int64_t at) {
    Ints starts(view.rank(), 0);
    const Ints sizes = with(view.shape(), at, size);
    if (view.is(Op::slice)) {
      starts = view.operands()[1].data().value_or(Tensor()).integers();
      view = view.operands()[0];
    }
    starts[at] += start;
    return x.builder().emit(Op::slice, x.dtype(), {view, x.builder().sizes(starts), x.builder().sizes(sizes)});
  });
}

Ref reverse(Ref x, int64_t axis) {
  // Reshaped so that the reversed axis is an image's width, which every NPU can reverse.
  Ints view = around(x.shape(), axis);
  view.insert(view.begin(), 1);
  return reshape(x.builder().emit(Op::reverse, x.dtype(), {reshape(x, view)}, {.axis = 2}), x.shape());
}

/// Drops axes of size 1, and joins those that stay neighbours.
void simplify_transpose(Ints& shape, Ints& perm) {
  for (int64_t place = std::ssize(perm) - 1; place >= 0; --place) {
    const int64_t axis = perm[place];
    const bool follows = place > 0 && perm[place - 1] == axis - 1;
    if (!follows && shape[axis] != 1) continue;
    if (follows) shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
    perm.erase(perm.begin() + place);
    for (int64_t& other : perm) other -= other > axis ? 1 : 0;
    place = std::ssize(perm);
  }
}

/// How often each index is repeated, if `indices` are 0, 0, 1, 1, … or the like: a nearest-neighbour resize.
int64_t repeats_of(const Ints& indices, int64_t extent) {
  const int64_t repeats = std::ssize(indices) / extent;
  for (int64_t i = 0; repeats > 0 && i < std::ssize(indices); ++i) {
    if (indices[i] != i / repeats) return 0;
  }
  return repeats;
}

/// A gather at constant indices, without the GATHER operator. Empty if that operator is the better choice.
Ref gather_known(Ref x, const Ints& indices, int64_t axis) {
  const Ints shape = with(x.shape(), axis, std::ssize(indices));
  const Ints view = around(x.shape(), axis);
  if (const int64_t repeats = repeats_of(indices, x.dim(axis)); repeats > 0) {
    return reshape(broadcast(reshape(x, {view[0], view[1], 1, view[2]}), {view[0], view[1], repeats, view[2]}), shape);
  }
  std::vector<Ints> runs;  // start, size
  for (const int64_t index : indices) {
    if (runs.empty() || index != runs.back()[0] + runs.back()[1]) runs.push_back({index, 0});
    ++runs.back()[1];
  }
  if (runs.size() > kMaxRuns && x.device().has_logic) return {};
  Refs parts;
  for (const Ints& run : runs) parts.push_back(slice(x, axis, run[0], run[1]));
  return concat(parts, axis);
}

/// GATHER's indices: [batches, count], none negative.
Ref gather_indices(Ref indices, int64_t batches, int64_t extent) {
  const Target& target = indices.builder().target();
  const bool is_computed = !indices.data();
  const Ints shape{batches, indices.count()};
  // PRO-FP cannot move integers.
  const bool through_float = is_computed && target.has(kProFp) && extent <= kExactInFloat && indices.shape() != shape;
  if (through_float) indices = cast(indices, DType::f32);
  indices = cast(broadcast(reshape(indices, {1, shape[1]}), shape), DType::i32);
  if (!is_computed) return indices;
  return apply(Op::add, indices,
               apply(Op::mul, apply(Op::logical_right_shift, indices, 31), static_cast<double>(extent)));
}

}  // namespace

Ref along(Ref x, int64_t axis, const std::function<Ref(Ref, int64_t)>& body) {
  if (x.builder().allows_rank(x.rank())) return body(x, axis);
  const Ref result = body(reshape(x, around(x.shape(), axis)), 1);
  return reshape(result, with(x.shape(), axis, result.dim(1)));
}

Ref reshape(Ref x, const Ints& shape) {
  if (x.shape() == shape) return x;
  if (x.is(Op::reshape)) return reshape(x.operands()[0], shape);
  if (const std::optional<Tensor> data = x.data()) return x.builder().constant(data->reshaped(shape));
  return x.builder().emit(Op::reshape, x.dtype(), {x, x.builder().sizes(shape)});
}

Ref transpose(Ref x, const Ints& perm) {
  if (x.is(Op::transpose)) return transpose(x.operands()[0], permuted(x.fields().perm, perm));
  if (const std::optional<Tensor> data = x.data()) return x.builder().constant(data->transposed(perm));
  const Ints result = permuted(x.shape(), perm);
  Ints shape = x.shape();
  Ints order = perm;
  simplify_transpose(shape, order);
  if (order.size() <= 1) return reshape(x, result);
  if (x.rank() <= 4) return x.builder().emit(Op::transpose, x.dtype(), {x}, {.perm = perm});
  if (x.builder().allows_rank(std::ssize(order))) {
    return reshape(x.builder().emit(Op::transpose, x.dtype(), {reshape(x, shape)}, {.perm = order}), result);
  }
  // Moves each axis in turn to the end, which takes only transposes of rank 3.
  Ints present = axis_range(0, std::ssize(order));
  for (const int64_t axis : order) {
    const auto place = std::ranges::find(present, axis);
    x = transpose(reshape(x, around(permuted(shape, present), place - present.begin())), {0, 2, 1});
    std::rotate(place, place + 1, present.end());
  }
  return reshape(x, result);
}

Ref slice(Ref x, int64_t axis, int64_t start, int64_t size, int64_t step) {
  if (step == 1 || size == 1) return contiguous_slice(x, axis, start, size);
  if (step < 0) return reverse(slice(x, axis, start + (size - 1) * step, size, -step), axis);
  // Cuts the axis into rows of `step`, and takes one column.
  const Ints result = with(x.shape(), axis, size);
  const int64_t column = std::min(start, std::max<int64_t>(start + size * step - x.dim(axis), 0));
  const Ints none(x.rank(), 0);
  x = pad(x, none, with(none, axis, std::max<int64_t>(start - column + size * step - x.dim(axis), 0)), 0);
  const Ints view = around(result, axis);
  const Ref rows = reshape(contiguous_slice(x, axis, start - column, size * step), {view[0], size, step, view[2]});
  return reshape(contiguous_slice(rows, 2, column, 1), result);
}

Ref concat(const Refs& parts, int64_t axis) {
  const Ref first = parts.at(0);
  GraphBuilder& builder = first.builder();
  if (parts.size() == 1) return first;
  Refs pieces;
  if (builder.target().level_8k && std::ssize(parts) > kLevelListSize) {
    for (auto next = parts.begin(); next != parts.end();) {
      const auto end = next + std::min(kLevelListSize, parts.end() - next);
      pieces.push_back(concat({std::exchange(next, end), end}, axis));
    }
    return concat(pieces, axis);
  }
  if (first.dtype() == DType::i16 && !builder.target().has(kExtInt16)) {
    for (const Ref part : parts) pieces.push_back(cast(part, DType::i32));
    return cast(concat(pieces, axis), DType::i16);
  }
  return along(first, axis, [&](Ref view, int64_t at) {
    for (const Ref part : parts) pieces.push_back(reshape(part, with(view.shape(), at, part.dim(axis))));
    return builder.emit(Op::concat, first.dtype(), pieces, {.axis = at});
  });
}

Ref pad(Ref x, const Ints& before, const Ints& after, double fill) {
  GraphBuilder& builder = x.builder();
  const Ints none(x.rank(), 0);
  if (before == none && after == none) return x;
  if (!builder.allows_rank(x.rank())) {
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      x = along(x, axis, [&](Ref view, int64_t) { return pad(view, {0, before[axis], 0}, {0, after[axis], 0}, fill); });
    }
    return x;
  }
  Ints amounts;
  for (int64_t axis = 0; axis < x.rank(); ++axis) amounts.insert(amounts.end(), {before[axis], after[axis]});
  return builder.emit(Op::pad, x.dtype(), {x, builder.sizes(amounts), builder.scalar(x.dtype(), fill)});
}

Ref broadcast(Ref x, const Ints& shape) {
  if (x.shape() == shape) return x;
  if (const std::optional<Tensor> data = x.data())
    return x.builder().constant(data->strided(shape, broadcast_strides(x.shape())));
  Ints multiples = shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) multiples[axis] /= x.dim(axis);
  if (x.builder().allows_rank(x.rank())) return tile(x, multiples);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (multiples[axis] > 1) x = along(x, axis, [&](Ref view, int64_t) { return tile(view, {1, multiples[axis], 1}); });
  }
  return x;
}

Ref gather(Ref x, Ref indices, int64_t axis) {
  if (x.dtype() == DType::boolean) return cast(gather(cast(x, DType::i8), indices, axis), DType::boolean);
  const Ints view = around(x.shape(), axis);
  Ints shape = x.shape();
  const Ints inserted = indices.shape();
  shape.insert(shape.erase(shape.begin() + axis), inserted.begin(), inserted.end());
  if (const std::optional<Tensor> data = indices.data()) {
    Ints known = data->integers();
    for (int64_t& index : known) {
      if (index < -view[1] || index >= view[1]) invalid("index {} is out of range for a size of {}", index, view[1]);
      index += index < 0 ? view[1] : 0;
    }
    if (const Ref result = gather_known(x, known, axis)) return reshape(result, shape);
    indices = x.builder().constant(Tensor::of_integers(DType::i32, {std::ssize(known)}, known));
  }
  if (!x.device().has_logic) unsupported("GATHER: {} does not have it", x.device().title);
  return reshape(x.builder().emit(Op::gather, x.dtype(), {reshape(x, view), gather_indices(indices, view[0], view[1])}),
                 shape);
}

}  // namespace ingot::tosa
