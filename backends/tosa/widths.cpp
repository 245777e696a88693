#include "backends/tosa/widths.h"

#include <algorithm>

#include "core/quant/work.h"

namespace ingot::tosa {

Widths::Widths(const Module& module, const Roles& roles, const Settings& settings)
    : roles_(roles), widens_all_(settings.widens_all) {
  const Graph& graph = *module.program;
  for (const Value& input : graph.inputs) {
    if (settings.quantizer.override_for(module, &input).widens_result) wide_.insert(&input);
  }
  for (const auto& node : graph.nodes) {
    const quant::Override rule = settings.quantizer.override_for(node.get());
    // A transpose bears the name of the conv that it was made for, wherever it has been moved since.
    const bool is_own = rule.widens_operands || !is_any(*node, {&op::transpose, &op::reshape});
    if (rule.widens_result && is_own) wide_.insert(node->output());
    for (const Value* input : rule.widens_operands ? node->inputs : decltype(node->inputs)()) widen_with_sources(input);
  }
  if (roles.stores_narrow()) widen_positions(module);
  for (size_t known = 0; known != wide_.size();) {
    known = wide_.size();
    spread(graph);
    for (const quant::State state : settings.states) {
      const std::initializer_list<const Value*> ends{&graph.inputs[state.input], graph.outputs[state.output]};
      if (std::ranges::any_of(ends, [&](const Value* end) { return of(end) == DType::i16; })) wide_.insert(ends);
    }
  }
}

std::span<const Value* const> Widths::kept_operands(const Node& node) const {
  const bool keeps = node.outputs.size() == 1 &&
                     (node.op->kind == OpKind::movement || node.is(op::max_pool) || roles_.is_clamp(node.output()));
  return keeps ? moved_operands(node) : std::span<const Value* const>();
}

void Widths::widen_with_sources(const Value* value) {
  const bool is_new = wide_.insert(value).second;
  if (value->producer == nullptr || !is_new) return;
  for (const Value* source : kept_operands(*value->producer)) widen_with_sources(source);
}

void Widths::widen_positions(const Module& module) {
  const Constants constants(module);
  const auto& nodes = module.program->nodes;
  std::unordered_set<const Value*> before_products;
  for (size_t at = nodes.size(); at-- > 0;) {
    const Node& node = *nodes[at];
    if (quant::multiplications(node) > 0 || before_products.contains(node.output()))
      before_products.insert(node.inputs.begin(), node.inputs.end());
  }
  std::unordered_set<const Value*> positions;
  for (const auto& node : nodes) {
    const auto is_map = [&](const Value* input) { return constants.has(input) && product(input->type.shape) != 1; };
    const bool places = node->op->kind == OpKind::elementwise && std::ranges::any_of(node->inputs, is_map);
    if (before_products.contains(node->output()) ||
        (!places && std::ranges::none_of(node->inputs, [&](const Value* input) { return positions.contains(input); })))
      continue;
    positions.insert(node->output());
    wide_.insert(node->output());
    for (const Value* input : places ? node->inputs : decltype(node->inputs)()) widen_with_sources(input);
  }
}

void Widths::spread(const Graph& graph) {
  for (const auto& node : graph.nodes) {
    if (std::ranges::any_of(kept_operands(*node), [&](const Value* operand) { return wide_.contains(operand); }))
      wide_.insert(node->output());
  }
}

DType Widths::of(const Value* value) const {
  return widens_all_ || wide_.contains(value) || wide_.contains(roles_.grid_owner(value)) ? DType::i16 : DType::i8;
}

}  // namespace ingot::tosa
