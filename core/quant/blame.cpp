#include "core/quant/blame.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "core/support/text.h"

namespace ingot::quant {
namespace {

/// The first rounding always drops the ratio from infinity, so ratios count only up to this many dB above the bar.
constexpr double kHeadroom = 15;

std::unordered_set<const Value*> ancestors(const Graph& graph, const Value* value) {
  std::unordered_set<const Value*> found{value};
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    if (std::ranges::any_of(node.outputs, [&](const Value& output) { return found.contains(&output); }))
      found.insert(node.inputs.begin(), node.inputs.end());
  }
  return found;
}

}  // namespace

Loss greatest_loss(const Module& module, size_t output, const std::vector<const Value*>& values,
                   const std::vector<double>& ratios, double bar) {
  const Graph& graph = *module.program;
  const Value* last = graph.outputs[output];
  const std::unordered_set<const Value*> relevant = ancestors(graph, last);
  std::unordered_map<const Value*, double> known;
  for (size_t i = 0; i < values.size(); ++i) known[values[i]] = ratios[i];

  Loss worst{last->producer != nullptr ? last->producer->label() : "output " + display(module.output_names[output]),
             INFINITY, INFINITY};
  const auto consider = [&](const Value* value, double before, const std::string& place) {
    // A value that was not measured gets the ratio of its worst operand.
    const double after = known.try_emplace(value, before).first->second;
    const double drop = std::min(before, bar + kHeadroom) - std::max(after, 0.0);
    if (!relevant.contains(value) || !(drop > worst.drop)) return;
    worst = {place, before, after, drop, value->producer != nullptr ? value->producer->sources : Sources()};
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    consider(&graph.inputs[i], INFINITY, "input " + display(module.input_names[i]));
  for (const auto& node : graph.nodes) {
    double before = INFINITY;
    for (const Value* input : node->inputs) before = std::min(before, known.try_emplace(input, INFINITY).first->second);
    for (const Value& result : node->outputs) consider(&result, before, node->label());
  }
  return worst;
}

}  // namespace ingot::quant
