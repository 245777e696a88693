#include "backends/cpu/plan/planner.h"

namespace ingot::cpu {
namespace {

void lower_concat(Planner& planner, const Node& node) {
  const View result = planner.strided_result_of(node);
  const int64_t axis = node.integer("axis");
  Dim start;
  for (const Value* part : node.inputs) {
    const View source = planner.view(part);
    const View place = result.sliced(axis, start, part->type.shape[axis]);
    if (source != place) planner.copy(source, place);
    start += part->type.shape[axis];
  }
}

void lower_pad(Planner& planner, const Node& node) {
  View inner = planner.result_of(node);
  const Shape& before = node.dims("before");
  const Shape& shape = node.input_type(0).shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    emit_fill(planner, inner.sliced(axis, 0, before[axis]), node.inputs[1]);
    emit_fill(planner, inner.sliced(axis, before[axis] + shape[axis], node.dims("after")[axis]), node.inputs[1]);
    inner = inner.sliced(axis, before[axis], shape[axis]);
  }
  planner.copy(planner.view(node.inputs[0]), inner);
}

void lower_gather(Planner& planner, const Node& node) {
  const View table = planner.dense(node.inputs[0]);
  const View indices = planner.dense(node.inputs[1]);
  const int64_t axis = node.integer("axis");
  const Dim row = product(table.shape, axis + 1);
  planner.plan.call(GatherParams<Dim>{.outer = product(table.shape, 0, axis),
                                      .extent = table.shape[axis],
                                      .count = product(indices.shape),
                                      .row_bytes = row * size_of(table.dtype),
                                      .block = ceil_div(Dim(kItemElements), max(row, 1))},
                    {planner.result_of(node), table, indices});
}

void lower_blend(Planner& planner, const Node& node) {
  const Shape& table = node.input_type(0).shape;
  const Shape& taps = node.input_type(1).shape;
  const int64_t axis = node.integer("axis");
  const Dim inner = product(table, axis + 1);
  planner.plan.call(BlendParams<Dim>{.outer = product(table, 0, axis),
                                     .extent = table[axis],
                                     .inner = inner,
                                     .taps = taps[0],
                                     .count = taps[1],
                                     .block = ceil_div(Dim(kItemElements), max(inner, 1))},
                    planner.dense_operands(node));
}

void lower_scatter(Planner& planner, const Node& node) {
  const View indices = planner.dense(node.inputs[1]);
  const View updates = planner.dense(node.inputs[2]);
  const View result = planner.result_of(node);
  planner.copy(planner.view(node.inputs[0]), result);
  constexpr Opcode kJoins[] = {Opcode::add, Opcode::add, Opcode::mul, Opcode::min, Opcode::max};
  const int64_t combine = node.integer("combine");
  planner.plan.call(ScatterParams<Dim>{.dtype = static_cast<int64_t>(result.dtype),
                                       .joins = static_cast<Combine>(combine) == Combine::replace ? 0 : 1,
                                       .opcode = static_cast<int64_t>(kJoins[combine]),
                                       .extent = result.shape[0],
                                       .count = indices.shape[0],
                                       .length = product(result.shape, 1)},
                    {result, indices, updates});
}

void lower_dims(Planner& planner, const Node& node) {
  const Shape& elements = node.dims("elements");
  const View list = planner.plan.allocate({DType::i64, {std::ssize(elements)}});
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    planner.plan.call(CountUpParams<Dim>{.plus = max(elements[i], 0), .minus = max(-elements[i], 0), .count = 1},
                      {list.sliced(0, i, 1)});
  }
  const Type& type = node.type();
  if (type.dtype == DType::i64) return planner.define(node.output(), View::dense(list.buffer, type));
  const DType lane = lane_of(type.dtype);
  emit_map(planner,
           {{{Opcode::load, DType::i64, {}, 1}, {Opcode::convert, lane, {0}}, {Opcode::store, type.dtype, {1}, 0}},
            {planner.reshaped(planner.result_of(node), list.shape), list}});
}

std::optional<View> as_view(Planner& planner, const Node& node) {
  if (node.is(op::drop_axes)) return planner.view(node.inputs[0]);
  if (node.is(op::transpose)) return planner.view(node.inputs[0]).transposed(node.ints("perm"));
  if (node.is(op::broadcast)) return planner.view(node.inputs[0]).stretched_to(node.type().shape);
  if (node.is(op::reshape)) return planner.reshaped(planner.view(node.inputs[0]), node.type().shape);
  if (node.is(op::slice)) {
    return planner.view(node.inputs[0])
        .sliced(node.integer("axis"), node.dims("start")[0], node.dims("size")[0], node.integer("step"));
  }
  if (!node.is(op::bitcast)) return std::nullopt;
  View view = planner.view(node.inputs[0]);
  view.dtype = node.type().dtype;
  return view.dtype == DType::u8 ? planner.copy_of(view) : view;  // a u8 buffer has slack at its end
}

}  // namespace

bool lower_movement(Planner& planner, const Node& node) {
  if (const std::optional<View> view = as_view(planner, node)) {
    planner.define(node.output(), *view);
  } else if (node.is(op::concat)) {
    lower_concat(planner, node);
  } else if (node.is(op::pad)) {
    lower_pad(planner, node);
  } else if (node.is(op::gather)) {
    lower_gather(planner, node);
  } else if (node.is(op::lookup)) {
    const std::vector<View> operands = planner.dense_operands(node);
    planner.plan.allow_in_place(operands[0], operands[1]);
    planner.plan.call(LookupParams<Dim>{.count = product(node.type().shape)}, operands);
  } else if (node.is(op::blend)) {
    lower_blend(planner, node);
  } else if (node.is(op::scatter)) {
    lower_scatter(planner, node);
  } else if (node.is(op::dims)) {
    lower_dims(planner, node);
  } else if (node.is(op::iota)) {
    planner.plan.call(CountUpParams<Dim>{.count = node.type().shape[0]}, {planner.result_of(node)});
  } else {
    return false;
  }
  return true;
}

}  // namespace ingot::cpu
