#include "backends/tosa/masks.h"

#include <algorithm>
#include <cmath>

#include "core/passes/cloner.h"
#include "core/passes/rewriter.h"

namespace ingot::tosa {
namespace {

/// A mask that is an input has only 16 bits, so it is clamped at this distance below its unmasked values.
constexpr double kInputDepth = 256;

/// The lowest value of one input over the samples, and the lowest that does not mean "masked".
struct Depths {
  double lowest = 0, lowest_ordinary = INFINITY;

  void observe(const Tensor& tensor) {
    for (const double value : tensor.reals()) {
      lowest = std::min(lowest, value);
      if (value > kMasked / 2) lowest_ordinary = std::min(lowest_ordinary, value);
    }
  }
  [[nodiscard]] bool are_a_masks() const {
    return lowest <= kMasked / 2 && lowest_ordinary > kMasked / 4 && lowest_ordinary < INFINITY;
  }
};

bool zeroes_rows(const Node& node) { return node.is(op::attention) && node.integer("zero_masked_rows") != 0; }

}  // namespace

std::vector<bool> score_biases(const Graph& graph) {
  enum Use { scores = 1, bias = 2, other = 4 };
  std::unordered_map<const Value*, int> uses;
  for (const Value* output : graph.outputs) uses[output] = other;
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    const int own = node.outputs.size() == 1 ? uses[node.output()] : other;
    const bool passes = node.op->kind == OpKind::movement || node.is(op::select) || node.is(op::cast);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      uses[node.inputs[i]] |= node.is(op::softmax)                     ? scores
                              : node.is(op::attention) && i == 3       ? bias
                              : node.is(op::add) && (own & other) == 0 ? bias
                              : passes                                 ? own
                                                                       : other;
    }
    for (const auto& region : node.regions) {
      for_each_node(*region, [&](const Node& inner) {
        for (const Value* input : inner.inputs) uses[input] |= other;
      });
    }
  }
  std::vector<bool> biases;
  for (const Value& input : graph.inputs) biases.push_back(is_float(input.type.dtype) && uses[&input] == bias);
  return biases;
}

CutMasks cut_input_masks(const Module& module, const quant::Samples& samples) {
  const Graph& graph = *module.program;
  CutMasks result{module, score_biases(graph)};
  if (std::ranges::count(result.is_mask, true) == 0) return result;
  std::vector<Depths> depths(graph.inputs.size());
  for (int64_t index = 0; index < samples.count; ++index) {
    const Tensors sample = samples.load(index);
    for (size_t i = 0; i < depths.size(); ++i) {
      if (result.is_mask[i]) depths[i].observe(sample[i]);
    }
  }
  const bool has_zeroed_rows = std::ranges::any_of(graph.nodes, [](const auto& node) { return zeroes_rows(*node); });
  Cloner cloner(module);
  Vals inputs;
  for (size_t i = 0; i < depths.size(); ++i) {
    Val& input = inputs.emplace_back(cloner.builder().input(module.input_names[i], graph.inputs[i].type));
    result.is_mask[i] = depths[i].are_a_masks();
    if (!result.is_mask[i]) continue;
    cloner.builder().sources = {module.input_names[i]};
    const double floor = std::min(depths[i].lowest_ordinary, 0.0) - kInputDepth;
    input = maximum(input, floor);
    // −∞ must stay distinguishable from other masked values, so the lower half of the clamped range is stretched.
    if (has_zeroed_rows && depths[i].lowest == -INFINITY)
      input = input + minimum(input - (floor + kInputDepth / 2), 0) * (-kFullyMasked / (kInputDepth / 2));
  }
  cloner.walk(inputs, [&](const Node& node) { cloner.copy(node); });
  result.module = cloner.finish();
  return result;
}

Val plain_attention(Val x) {
  if (!x.is(op::attention)) return {};
  Vals in = x.operands();
  const Dim heads = in[0].dim(1);
  for (Val& part : std::span(in).subspan(1, 2)) {
    if (part.dim(1) == heads) continue;
    const Shape copies{part.dim(0), part.dim(1), floor_div(heads, part.dim(1)), part.dim(2), part.dim(3)};
    part = reshape(broadcast(unsqueeze(part, 2), copies), {part.dim(0), heads, part.dim(2), part.dim(3)});
  }
  const bool has_mask = in.size() > 3;
  const bool may_zero = has_mask && zeroes_rows(x.node());
  if (in == x.operands() && !may_zero) return {};
  const Val result = attention(in[0], in[1], in[2], has_mask ? in[3] : Val(), x.node().real("scale"));
  if (!may_zero) return result;
  // Zeroes fully masked rows with a steep ramp, since some NPUs have no comparisons.
  return result * clamp(reduce(op::reduce_max, in[3], {3}) - (kMasked + kFullyMasked) / 2, 0, 1);
}

}  // namespace ingot::tosa
