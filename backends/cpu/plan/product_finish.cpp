#include "backends/cpu/plan/product_finish.h"

#include <algorithm>

#include "backends/cpu/plan/node_reader.h"

namespace ingot::cpu {
namespace {

View as_row_of(Planner& planner, const BindingPtr& constant, int64_t columns) {
  const int64_t buffer =
      planner.weight(constant, Layout::plain, std::to_string(columns), columns * 4, [=](const ByteSink& sink) {
        std::vector<double> values = constant->load().reals();
        values.resize(columns, values[0]);
        sink(Tensor::of_reals(DType::f32, {columns}, values).bytes());
      });
  return View::dense(buffer, {DType::f32, {columns}});
}

/// Matches what a quantize of scaled sums decomposes into.
bool requantize_in_registers(Planner& planner, const Value* sums, Nodes chain, Finish& finish) {
  NodeReader reader(planner, sums, chain);
  const BindingPtr scales = reader.take(op::cast, DType::f32) ? reader.take_with_row(op::mul) : nullptr;
  if (!scales) return false;
  const BindingPtr shifts = reader.take_with_row(op::add);
  const double low = std::nearbyint(reader.take_with_scalar(op::max).value_or(-INFINITY));
  const double high = std::nearbyint(reader.take_with_scalar(op::min).value_or(INFINITY));
  const std::optional<double> found_zero_point = reader.take_rounding_to_u8();
  if (!found_zero_point || !reader.is_done()) return false;
  const double zero_point = *found_zero_point;
  const int64_t columns = sums->type.shape.back().value();
  finish.scales = as_row_of(planner, scales, columns);
  if (shifts) finish.shifts = as_row_of(planner, shifts, columns);
  finish.zero_point = static_cast<int64_t>(zero_point);
  finish.low = std::clamp(low, -zero_point, 255 - zero_point);
  finish.high = std::clamp(high, -zero_point, 255 - zero_point);
  return true;
}

bool finish_in_registers(Planner& planner, const Node& product_node, Nodes chain, Finish& finish) {
  const Value* value = product_node.output();
  if (value->type.dtype != DType::f32) return chain.empty() || requantize_in_registers(planner, value, chain, finish);
  if (!chain.empty() && chain[0]->is(op::add) && value->uses == 1 && std::ranges::count(chain[0]->inputs, value) == 1) {
    const Value* other = chain[0]->inputs[chain[0]->inputs[0] == value ? 1 : 0];
    if (other->type != value->type || !planner.view(other).is_dense()) return false;
    finish.residual = planner.view(other);
    value = chain[0]->output();
    chain = chain.subspan(1);
  }
  NodeReader reader(planner, value, chain);
  finish.low = reader.take_with_scalar(op::max).value_or(finish.low);
  finish.high = reader.take_with_scalar(op::min).value_or(finish.high);
  return reader.is_done();
}

/// Kernels give a program rows and columns, so each of its streams must be a matrix.
bool flatten_streams(ProgramViews& program) {
  for (View& stream : program.streams) {
    View rows = stream;
    rows.shape.pop_back();
    rows.strides.pop_back();
    const std::optional<View> flat = rows.reshaped({product(rows.shape)});
    if (!flat) return false;
    stream.strides = {flat->strides[0], stream.strides.back()};
    stream.shape = {flat->shape[0], stream.shape.back()};
  }
  return true;
}

}  // namespace

Finish plan_finish(Planner& planner, Nodes chain) {
  const Node& node = *chain[0];
  const Nodes rest = chain.subspan(1);
  Finish finish{.result = planner.strided_result_of(*chain.back())};
  if (!finish.result.is_dense() || !finish_in_registers(planner, node, rest, finish)) {
    finish = {.result = finish.result, .program = build_program(planner, rest, finish.result, node.output())};
    if (!flatten_streams(finish.program)) finish = {.result = planner.result_of(node), .left_over = rest};
  }
  if (node.inputs.size() > 2) finish.bias = planner.dense(node.inputs[2]);
  return finish;
}

}  // namespace ingot::cpu
