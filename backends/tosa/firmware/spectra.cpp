#include "backends/tosa/firmware/spectra.h"

#include <algorithm>

namespace ingot::tosa {
namespace {

/// How far a value has come from an input on the way to a spectrum. Each step but `none` is reached from the one
/// before.
enum class SpectrumStep { none, signal, transformed, squared, power, filtered };

class SpectrumFinder {
 public:
  SpectrumFinder(const Graph& graph, const Constants& constants) : constants_(constants) {
    for (const Value& input : graph.inputs)
      steps_[&input] = is_float(input.type.dtype) ? SpectrumStep::signal : SpectrumStep::none;
    for (const auto& node : graph.nodes) {
      if (node->outputs.size() == 1 && node->regions.empty() && !constants.has(node->output()))
        steps_[node->output()] = step_of(*node);
    }
  }

  [[nodiscard]] bool ends_spectrum(const Node& node) const {
    return is_any(node, {&op::sqrt, &op::log, &op::pow}) && step(node.output()) >= SpectrumStep::power;
  }

 private:
  [[nodiscard]] SpectrumStep step(const Value* value) const {
    return steps_.contains(value) ? steps_.at(value) : SpectrumStep::none;
  }

  [[nodiscard]] SpectrumStep step_of(const Node& node) const {
    using enum SpectrumStep;
    std::vector<const Value*> variables = node.inputs;
    std::erase_if(variables, [&](const Value* input) { return constants_.has(input); });
    if (variables.empty()) return none;
    const SpectrumStep before = step(variables[0]);
    if (std::ranges::any_of(variables, [&](const Value* input) { return step(input) != before; })) return none;
    const bool is_single = variables.size() == 1;
    if (is_any(node, {&op::conv, &op::matmul}))
      return !is_single                                  ? none
             : before == signal || before == transformed ? transformed
             : before == power                           ? filtered
                                                         : none;
    if (node.is(op::mul) && !is_single) return before == transformed && variables[0] == variables[1] ? squared : none;
    const bool adds_parts =
        (node.is(op::add) && !is_single) ||
        (node.is(op::reduce_sum) && product(node.input_type(0).shape) == product(node.type().shape) * 2);
    if (before == squared && adds_parts) return power;
    if (node.op->kind == OpKind::movement || is_any(node, {&op::add, &op::sub, &op::neg, &op::mul, &op::cast}))
      return before;
    return before >= power && is_any(node, {&op::sqrt, &op::log, &op::pow, &op::max, &op::min, &op::div}) ? before
                                                                                                          : none;
  }

  const Constants& constants_;
  std::unordered_map<const Value*, SpectrumStep> steps_;
};

}  // namespace

std::vector<const Node*> spectrum_nodes(const Graph& graph, const Constants& constants) {
  const SpectrumFinder finder(graph, constants);
  std::unordered_set<const Value*> needed;
  std::vector<const Node*> nodes;
  for (size_t at = graph.nodes.size(); at-- > 0;) {
    const Node& node = *graph.nodes[at];
    if (node.outputs.size() != 1 || constants.has(node.output()) ||
        (!needed.contains(node.output()) && !finder.ends_spectrum(node)))
      continue;
    nodes.push_back(&node);
    needed.insert(node.inputs.begin(), node.inputs.end());
  }
  return nodes;
}

}  // namespace ingot::tosa
