// Ops that work along an axis: reductions, norms, softmax, attention and selection.
#include <algorithm>
#include <utility>

#include "backends/cpu/plan/planner.h"
#include "backends/cpu/plan/tiling.h"

namespace ingot::cpu {
namespace {

Opcode fold_of(const Node& node) {
  if (node.is(op::reduce_min)) return Opcode::min;
  if (node.is(op::reduce_max)) return Opcode::max;
  return node.is(op::reduce_prod) || node.is(op::cumprod) ? Opcode::mul : Opcode::add;
}

void lower_reduction(Planner& planner, const Node& node, const Ints& axes) {
  const int64_t count = std::ssize(axes);
  int64_t first = axes.front();
  View input;
  if (axes.back() - first + 1 == count) {
    input = planner.dense(node.inputs[0]);
  } else {
    Ints perm = axis_range(0, node.type().rank());
    std::stable_partition(perm.begin(), perm.end(),
                          [&](int64_t axis) { return !std::ranges::binary_search(axes, axis); });
    input = planner.dense(planner.view(node.inputs[0]).transposed(perm));
    first = node.type().rank() - count;
  }
  const bool is_variance = node.is(op::variance);
  ReduceParams<Dim> p{.dtype = static_cast<int64_t>(input.dtype),
                      .opcode = static_cast<int64_t>(fold_of(node)),
                      .outer = product(input.shape, 0, first),
                      .length = product(input.shape, first, first + count),
                      .inner = product(input.shape, first + count),
                      .mean = node.is(op::reduce_mean) || is_variance ? 1 : 0,
                      .running = node.is(op::cumsum) || node.is(op::cumprod) ? 1 : 0,
                      .squares = is_variance ? 1 : 0};
  View centres = is_variance ? planner.dense(node.inputs[1]) : View();
  if (const int64_t segment = segment_for(p, planner.typical); segment > 0) {
    p.segment = segment;
    const View partial = planner.plan.allocate({input.dtype, {p.outer, p.segments(), p.inner}});
    planner.plan.call(p, {partial, input, std::exchange(centres, {})});
    p = {.dtype = p.dtype, .opcode = p.opcode, .outer = p.outer, .length = p.segments(), .inner = p.inner};
    input = partial;
  }
  planner.plan.call(p, {planner.result_of(node), input, centres});
}

void lower_rowwise(Planner& planner, const Node& node) {
  std::vector<View> operands = planner.dense_operands(node);
  const Shape& shape = node.input_type(0).shape;
  const Dim rows = product(shape, 0, shape.size() - 1);
  if (node.is(op::top_k)) {
    const auto dtype = static_cast<int64_t>(node.input_type(0).dtype);
    planner.plan.call(TopKParams<Dim>{.dtype = dtype,
                                      .rows = rows,
                                      .length = shape.back(),
                                      .k = node.dims("k")[0],
                                      .largest = node.integer("largest") != 0 ? 1 : 0},
                      operands);
    return;
  }
  planner.plan.allow_in_place(operands[0], operands[1]);
  if (node.is(op::softmax)) {
    planner.plan.call(SoftmaxParams<Dim>{.rows = rows, .length = shape.back()}, operands);
    return;
  }
  operands.resize(4);
  planner.plan.call(NormalizeParams<Dim>{.rows = rows,
                                         .length = shape.back(),
                                         .epsilon = float_bits(node.real("epsilon")),
                                         .centred = node.is(op::layer_norm) ? 1 : 0},
                    operands);
}

int64_t zeroed_rows_of(const Node& attention) {
  const auto rows = static_cast<ZeroRows>(attention.integer("zero_masked_rows"));
  return rows == ZeroRows::any_nan ? kZeroNanRows : rows == ZeroRows::wholly_masked ? kZeroMaskedRows : kZeroNoRows;
}

void lower_attention(Planner& planner, const Node& node) {
  const auto walkable = [&](View view, bool needs_contiguous_rows) {
    view = view.broadcast_to(view.shape);
    const bool contiguous = view.shape[3] == 1 || view.strides[3] == 1;
    return view.walks_forward() && (contiguous || !needs_contiguous_rows)
               ? view
               : planner.copy_of(view).broadcast_to(view.shape);
  };
  const View q = walkable(planner.view(node.inputs[0]), true);
  const View k = walkable(planner.view(node.inputs[1]), false);
  const View v = walkable(planner.view(node.inputs[2]), false);
  View mask{.strides = Shape(4, 0)};
  if (node.inputs.size() > 3) {
    mask = planner.view(node.inputs[3]);
    mask = walkable(mask.broadcast_to({mask.shape[0], mask.shape[1], mask.shape[2], k.shape[2]}), true);
  }
  // The result is stored as [batch, query, head, depth], which is the layout that the next projection reads.
  const View result = planner.plan.allocate({DType::f32, {q.shape[0], q.shape[2], q.shape[1], v.shape[3]}});
  planner.define(node.output(), result.transposed({0, 2, 1, 3}));

  const AttentionParams<Dim> params{.batches = q.shape[0],
                                    .key_heads = k.shape[1],
                                    .group = floor_div(q.shape[1], k.shape[1]),
                                    .queries = q.shape[2],
                                    .keys = k.shape[2],
                                    .depth = q.shape[3],
                                    .value_depth = v.shape[3],
                                    .scale = float_bits(node.real("scale")),
                                    .has_mask = node.inputs.size() > 3 ? 1 : 0,
                                    .zero_masked_rows = zeroed_rows_of(node),
                                    .q_batch = q.strides[0],
                                    .q_head = q.strides[1],
                                    .q_row = q.strides[2],
                                    .k_batch = k.strides[0],
                                    .k_head = k.strides[1],
                                    .k_row = k.strides[2],
                                    .k_column = k.strides[3],
                                    .v_batch = v.strides[0],
                                    .v_head = v.strides[1],
                                    .v_row = v.strides[2],
                                    .v_column = v.strides[3],
                                    .mask_batch = mask.strides[0],
                                    .mask_head = mask.strides[1],
                                    .mask_row = mask.strides[2]};
  const Slot operations = planner.plan.slot(product(q.shape, 0, 3) * k.shape[2] * (q.shape[3] + v.shape[3]) * 2);
  planner.plan.call(params, {result, q, k, v, mask}).operations = operations;
}

}  // namespace

bool lower_rows(Planner& planner, const Node& node) {
  if (is_reduction(*node.op)) {
    lower_reduction(planner, node, node.ints("axes"));
  } else if (node.is(op::cumsum) || node.is(op::cumprod) || node.is(op::variance)) {
    lower_reduction(planner, node, {node.integer("axis")});
  } else if (node.is(op::softmax) || node.is(op::layer_norm) || node.is(op::rms_norm) || node.is(op::top_k)) {
    lower_rowwise(planner, node);
  } else if (node.is(op::attention)) {
    lower_attention(planner, node);
  } else if (node.is(op::suppress)) {
    planner.plan.call(SuppressParams<Dim>{.groups = node.type().shape[0], .boxes = node.type().shape[1]},
                      planner.dense_operands(node));
  } else {
    return false;
  }
  return true;
}

}  // namespace ingot::cpu
