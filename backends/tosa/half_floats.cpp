#include "backends/tosa/half_floats.h"

#include "backends/tosa/masks.h"
#include "core/eval/value_ranges.h"

namespace ingot::tosa {
namespace {

constexpr double kLeastNormal = 0x1p-14, kLargest = 65504;
/// A factor up to this size is taken for a gate, as in SiLU and hard swish, and the product stays f16.
constexpr double kLargestGate = 8;

bool fits_f16(const Tensor& constant) {
  double largest = 0;
  for (int64_t i = 0; i < constant.count(); ++i) {
    if (std::isfinite(constant.real(i))) largest = std::max(largest, std::fabs(constant.real(i)));
  }
  return largest == 0 || (largest >= kLeastNormal && largest <= kLargest);
}

}  // namespace

std::unordered_set<const Value*> kept_in_f32(const Graph& graph, const Constants& constants) {
  std::unordered_set<const Value*> kept;
  const std::vector<bool> biases = score_biases(graph);
  for (size_t i = 0; i < biases.size(); ++i) {
    if (biases[i]) kept.insert(&graph.inputs[i]);
  }
  ValueRanges ranges([&](const Value* value) { return constants.binding_of(value); });
  const auto is_gate = [&](const Value* value) { return ranges.at(value).magnitude() <= kLargestGate; };
  const auto needs_f32 = [&](const Value* value) {
    if (!is_float(value->type.dtype)) return false;
    if (constants.has(value)) return !fits_f16(constants.at(value));
    const Node* producer = value->producer;
    const bool is_bounded = producer != nullptr && is_any(*producer, {&op::sigmoid, &op::tanh, &op::erf, &op::softmax,
                                                                      &op::layer_norm, &op::rms_norm});
    return kept.contains(value) && !is_bounded;
  };
  for (const auto& node : graph.nodes) {
    if (node->outputs.size() != 1 || node->inputs.empty() || constants.has(node->output())) continue;
    if (is_any(*node, {&op::conv, &op::matmul, &op::max_pool, &op::avg_pool})) continue;
    const bool by_variable = !constants.has(node->inputs.back());
    const bool is_square = node->is(op::mul) && by_variable && std::ranges::none_of(node->inputs, is_gate);
    const bool is_from_integers =
        node->is(op::cast) && is_integer(node->input_type(0).dtype) && size_of(node->input_type(0).dtype) > 1;
    if (is_any(*node, {&op::reduce_sum, &op::reduce_mean, &op::reduce_prod, &op::exp, &op::pow}) || is_square ||
        (node->is(op::div) && by_variable) || is_from_integers || std::ranges::any_of(node->inputs, needs_f32)) {
      kept.insert(node->output());
    }
  }
  return kept;
}

}  // namespace ingot::tosa
