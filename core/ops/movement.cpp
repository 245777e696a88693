#include <algorithm>
#include <cmath>

#include "core/ir/evaluate_node.h"
#include "core/ops/ops.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

void require_rank(const Type& type, size_t rank) {
  if (type.shape.size() != rank) invalid("expected rank {}, found {}", rank, type.text());
}

/// Copies all of `part` into `whole`, at `offset` along each axis.
void place(const Tensor& part, const Ints& offsets, Tensor& whole) {
  const Ints strides = dense_strides(whole.shape());
  int64_t first = 0;
  for (size_t axis = 0; axis < offsets.size(); ++axis) first += offsets[axis] * strides[axis];
  StridedCursor at(part.shape(), strides, first);
  const int64_t size = size_of(part.dtype());
  for (int64_t i = 0; i < part.count(); ++i, at.advance()) {
    std::copy_n(part.data<char>() + i * size, size, whole.mutable_data<char>() + at.offset() * size);
  }
}

int64_t checked_index(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent) invalid("index {} is out of range for a size of {}", index, extent);
  return index < 0 ? index + extent : index;
}

Types infer_reshape(const Node& node, Constraints& constraints) {
  const Type& x = node.input_type(0);
  const Shape& shape = node.dims("shape");
  constraints.not_negative(shape);
  if (const Dim before = product(x.shape), after = product(shape); before != after) {
    constraints.equal(before, after, fmt::format("the element counts of {} and {}", to_text(x.shape), to_text(shape)));
  }
  return {{x.dtype, shape}};
}

Types infer_bitcast(const Node& node, Constraints&) {
  const Type& x = node.input_type(0);
  const DType to = node.dtype("dtype");
  if (info(x.dtype).bits != info(to).bits) invalid("{} and {} differ in width", name_of(x.dtype), name_of(to));
  if (info(to).bits < 8) unsupported("a bit cast of types narrower than a byte is not supported");
  return {{to, x.shape}};
}

Types infer_transpose(const Node& node, Constraints&) {
  const Type& x = node.input_type(0);
  const Ints& perm = node.ints("perm");
  if (!std::ranges::is_permutation(perm, axis_range(0, x.rank()))) {
    invalid("{} is not an order of the axes of {}", to_text(perm), x.text());
  }
  return {{x.dtype, permuted(x.shape, perm)}};
}

Types infer_broadcast(const Node& node, Constraints& constraints) {
  const Type& x = node.input_type(0);
  const Shape& shape = node.dims("shape");
  require_rank(x, shape.size());
  constraints.not_negative(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) constraints.broadcastable(x.shape[axis], shape[axis]);
  return {{x.dtype, shape}};
}

Types infer_slice(const Node& node, Constraints& constraints) {
  Type type = node.input_type(0);
  Dim& extent = type.shape.at(node.integer("axis"));
  const Dim& first = node.dims("start")[0];
  const Dim& size = node.dims("size")[0];
  const int64_t step = node.integer("step");
  constraints.not_negative({size});
  if (size != 0) {
    const Dim last = first + (size - 1) * step;
    const Dim taken = min(size, 1);  // an empty slice may start anywhere
    constraints.at_most(0, (step > 0 ? first : last) * taken, "the slice starts before the axis");
    constraints.at_most(((step > 0 ? last : first) + 1) * taken, extent, "the slice passes the end of the axis");
  }
  extent = size;
  return {type};
}

Tensor evaluate_slice(const Evaluation& e) {
  Ints strides = dense_strides(e.inputs[0].shape());
  int64_t& stride = strides[e.node.integer("axis")];
  const int64_t offset = e.size(e.node.dims("start")[0]) * stride;
  if (e.size(e.node.dims("size")[0]) > 1) stride *= e.node.integer("step");  // else the step may be any number
  return e.inputs[0].strided(e.output_shape(), strides, offset);
}

Types infer_concat(const Node& node, Constraints& constraints) {
  Type type = node.input_type(0);
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Type& part = node.input_type(i);
    if (part.dtype != type.dtype || part.rank() != type.rank())
      invalid("cannot join {} and {}", type.text(), part.text());
    for (int64_t axis = 0; axis < type.rank(); ++axis) {
      Dim& dim = type.shape[axis];
      dim = axis == node.integer("axis") ? dim + part.shape[axis]
                                         : constraints.equal(dim, part.shape[axis], "the sizes beside the joined axis");
    }
  }
  return {type};
}

Tensor evaluate_concat(const Evaluation& e) {
  Tensor result(e.inputs[0].dtype(), e.output_shape());
  const int64_t axis = e.node.integer("axis");
  Ints offsets(result.rank());
  for (const Tensor& part : e.inputs) {
    place(part, offsets, result);
    offsets[axis] += part.shape()[axis];
  }
  return result;
}

Types infer_pad(const Node& node, Constraints& constraints) {
  Type type = node.input_type(0);
  if (node.input_type(1) != Type{type.dtype, {}})
    invalid("cannot pad {} with {}", type.text(), node.input_type(1).text());
  for (const Shape& amounts : {node.dims("before"), node.dims("after")}) {
    require_rank(type, amounts.size());
    constraints.not_negative(amounts);
    for (size_t axis = 0; axis < amounts.size(); ++axis) type.shape[axis] += amounts[axis];
  }
  return {type};
}

Tensor evaluate_pad(const Evaluation& e) {
  Tensor result = e.inputs[1].strided(e.output_shape(), Ints(e.inputs[0].rank(), 0));
  place(e.inputs[0], e.sizes(e.node.dims("before")), result);
  return result;
}

Types infer_gather(const Node& node, Constraints&) {
  Type type = node.input_type(0);
  const Type& indices = node.input_type(1);
  if (indices.dtype != DType::i64) invalid("expected i64 indices, found {}", indices.text());
  const auto place = type.shape.erase(type.shape.begin() + normalize_axis(node.integer("axis"), type.rank()));
  type.shape.insert(place, indices.shape.begin(), indices.shape.end());
  return {type};
}

Tensor evaluate_gather(const Evaluation& e) {
  const Tensor& x = e.inputs[0];
  Tensor result(x.dtype(), e.output_shape());
  const int64_t axis = e.node.integer("axis");
  const int64_t extent = x.shape()[axis];
  const int64_t row_bytes = dense_strides(x.shape())[axis] * size_of(x.dtype());
  char* next = result.mutable_data<char>();
  for (int64_t outer = 0, count = element_count(std::span(x.shape()).first(axis)); outer < count; ++outer) {
    for (int64_t k = 0; k < e.inputs[1].count(); ++k) {
      const int64_t row = outer * extent + checked_index(e.inputs[1].integer(k), extent);
      next = std::copy_n(x.data<char>() + row * row_bytes, row_bytes, next);
    }
  }
  return result;
}

Types infer_scatter(const Node& node, Constraints& constraints) {
  const Type& x = node.input_type(0);
  const Type& indices = node.input_type(1);
  const Type& updates = node.input_type(2);
  if (indices.dtype != DType::i64 || indices.rank() != 1)
    invalid("expected a list of i64 indices, found {}", indices.text());
  if (x.rank() == 0 || updates.dtype != x.dtype || updates.rank() != x.rank())
    invalid("cannot update {} with {}", x.text(), updates.text());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    constraints.equal(updates.shape[axis], (axis == 0 ? indices : x).shape[axis],
                      "the sizes of the updates and their places");
  }
  return {x};
}

Tensor evaluate_scatter(const Evaluation& e) {
  const Tensor& x = e.inputs[0];
  const Ints strides = dense_strides(x.shape());
  Tensor result = x.strided(x.shape(), strides);
  const OpDef* const joins[] = {nullptr, &op::add, &op::mul, &op::min, &op::max};
  const Node join{joins[e.node.integer("combine")], {}, {}, {}, {Value{{x.dtype(), {strides[0]}}}}, {}};
  for (int64_t k = 0; k < e.inputs[1].count(); ++k) {
    const int64_t first = checked_index(e.inputs[1].integer(k), x.shape()[0]) * strides[0];
    Tensor row = e.inputs[2].strided({strides[0]}, Ints{1}, k * strides[0]);
    if (join.op != nullptr) row = evaluate_static(join, std::vector{result.strided({strides[0]}, Ints{1}, first), row});
    std::ranges::copy(row.bytes(), result.mutable_data<char>() + first * size_of(x.dtype()));
  }
  return result;
}

}  // namespace

namespace op {

const OpDef reshape{.name = "reshape",
                    .kind = OpKind::movement,
                    .attributes = {"shape"},
                    .infer = infer_reshape,
                    .evaluate = [](const Evaluation& e) { return e.inputs[0].reshaped(e.output_shape()); }};

const OpDef bitcast{
    .name = "bitcast", .attributes = {"dtype"}, .infer = infer_bitcast, .evaluate = [](const Evaluation& e) {
      return e.inputs[0].viewed_as(e.node.type().dtype, e.output_shape());
    }};

const OpDef transpose{.name = "transpose",
                      .kind = OpKind::movement,
                      .attributes = {"perm"},
                      .infer = infer_transpose,
                      .evaluate = [](const Evaluation& e) { return e.inputs[0].transposed(e.node.ints("perm")); }};

const OpDef broadcast{.name = "broadcast",
                      .kind = OpKind::movement,
                      .attributes = {"shape"},
                      .infer = infer_broadcast,
                      .evaluate = [](const Evaluation& e) {
                        return e.inputs[0].strided(e.output_shape(), broadcast_strides(e.inputs[0].shape()));
                      }};

const OpDef slice{.name = "slice",
                  .kind = OpKind::movement,
                  .attributes = {"axis", "start", "size", "step"},
                  .infer = infer_slice,
                  .evaluate = evaluate_slice};

const OpDef concat{.name = "concat",
                   .kind = OpKind::movement,
                   .max_inputs = kAnyCount,
                   .attributes = {"axis"},
                   .infer = infer_concat,
                   .evaluate = evaluate_concat};

const OpDef pad{.name = "pad",
                .kind = OpKind::movement,
                .min_inputs = 2,
                .attributes = {"before", "after"},
                .infer = infer_pad,
                .evaluate = evaluate_pad};

const OpDef gather{.name = "gather",
                   .kind = OpKind::movement,
                   .min_inputs = 2,
                   .attributes = {"axis"},
                   .infer = infer_gather,
                   .evaluate = evaluate_gather,
                   .index_operand = 1};

const OpDef scatter{.name = "scatter",
                    .min_inputs = 3,
                    .attributes = {"combine"},
                    .infer = infer_scatter,
                    .evaluate = evaluate_scatter};

}  // namespace op

Val reshape(Val x, const Shape& shape) {
  return x.shape() == shape ? x : x.builder().emit(op::reshape, {x}, {{"shape", shape}});
}

Val with_rank(Val x, int64_t rank) {
  if (x.rank() > rank) invalid("expected rank {} at most, found {}", rank, x.type().text());
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshape(x, shape);
}

Val unsqueeze(Val x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + normalize_axis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Val squeeze(Val x, int64_t axis) {
  x.builder().require_equal(x.dim(axis), 1, "the size of a squeezed axis and 1");
  Shape shape = x.shape();
  shape.erase(shape.begin() + normalize_axis(axis, x.rank()));
  return reshape(x, shape);
}

Val along_axis(Val vector, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = vector.count();
  return reshape(vector, shape);
}

Val transpose(Val x, const Ints& perm) {
  return perm == axis_range(0, x.rank()) ? x : x.builder().emit(op::transpose, {x}, {{"perm", perm}});
}

Val move_axis(Val x, int64_t from, int64_t to) {
  Ints perm = axis_range(0, x.rank());
  from = normalize_axis(from, x.rank());
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, perm);
}

Val broadcast(Val x, const Shape& shape) {
  x = with_rank(x, std::ssize(shape));
  return x.shape() == shape ? x : x.builder().emit(op::broadcast, {x}, {{"shape", shape}});
}

bool broadcasts_at_run_time(const Node& node) {
  const auto is_decided = [](const Dim& size, const Dim& target) { return size == 1 || size == target; };
  return node.is(op::broadcast) && !std::ranges::equal(node.input_type(0).shape, node.type().shape, is_decided);
}

Val slice(Val x, int64_t axis, const Dim& start, const Dim& size, int64_t step) {
  axis = normalize_axis(axis, x.rank());
  if (start == 0 && size == x.dim(axis) && (step == 1 || size == 1)) return x;
  return x.builder().emit(op::slice, {x},
                          {{"axis", axis}, {"start", Shape{start}}, {"size", Shape{size}}, {"step", step}});
}

Val concat(const Vals& parts, int64_t axis) {
  if (parts.empty()) invalid("there is nothing to join");
  if (parts.size() == 1) return parts[0];
  return parts[0].builder().emit(op::concat, parts, {{"axis", normalize_axis(axis, parts[0].rank())}});
}

Val pad(Val x, const Shape& before, const Shape& after, Operand fill) {
  require_rank(x.type(), before.size());
  require_rank(x.type(), after.size());
  const auto added = [](Shape amounts) {
    for (Dim& amount : amounts) amount = max(amount, 0);
    return amounts;
  };
  if (const Shape none(x.rank(), 0); added(before) != none || added(after) != none) {
    const Val value = fill.value ? reshape(fill.value, {}) : x.builder().scalar(x.dtype(), fill.number);
    x = x.builder().emit(op::pad, {x, value}, {{"before", added(before)}, {"after", added(after)}});
  }
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim start = max(-before[axis], 0);
    x = slice(x, axis, start, x.dim(axis) - start - max(-after[axis], 0));
  }
  return x;
}

Val pad_axis(Val x, int64_t axis, const Dim& before, const Dim& after, Operand fill) {
  Shape low(x.rank(), 0);
  Shape high(x.rank(), 0);
  low[normalize_axis(axis, x.rank())] = before;
  high[normalize_axis(axis, x.rank())] = after;
  return pad(x, low, high, fill);
}

Val gather(Val x, Val indices, int64_t axis) {
  if (!is_integer(indices.dtype())) invalid("expected integer indices, found {}", indices.type().text());
  return x.builder().emit(op::gather, {x, cast(indices, DType::i64)}, {{"axis", normalize_axis(axis, x.rank())}});
}

Val scatter(Val x, Val indices, Val updates, Combine combine) {
  return x.builder().emit(op::scatter, {x, indices, updates}, {{"combine", static_cast<int64_t>(combine)}});
}

}  // namespace ingot
