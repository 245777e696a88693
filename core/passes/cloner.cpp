#include "core/passes/cloner.h"

#include "core/support/fail.h"

namespace ingot {

Cloner::Cloner(const Module& source) : source_(source) {
  builder_.inherit(source.bindings);
  mapped_.reserve(source.program->nodes.size());
}

Vals Cloner::operator[](const std::vector<const Value*>& old) const {
  Vals values;
  for (const Value* value : old) values.push_back(mapped_.at(value));
  return values;
}

void Cloner::bind(const Value* old, Val replacement) {
  const Type& type = old->type;
  bool alike = replacement.dtype() == type.dtype && replacement.rank() == type.rank();
  // Only static sizes are compared: a symbolic one may be a different expression that guards make equal.
  for (int64_t axis = 0; alike && axis < type.rank(); ++axis) {
    const Dim& size = replacement.dim(axis);
    alike = size == type.shape[axis] || !size.is_static() || !type.shape[axis].is_static();
  }
  if (!alike) bug("a value of {} was replaced by one of {}", type.text(), replacement.type().text());
  replacement.value()->uses += old->uses;
  mapped_[old] = replacement;
}

void Cloner::copy(const Node& node) {
  Regions regions;
  for (const auto& region : node.regions) {
    std::vector<Type> types;
    for (const Value& input : region->inputs) types.push_back(input.type);
    regions.push_back(builder_.region(types, [&](const Vals& inputs) { return walk_graph(*region, inputs); }));
  }
  builder_.sources = renamed.value_or(node.sources);
  const Vals results = builder_.emit_all(*node.op, (*this)[node.inputs], node.attributes, std::move(regions));
  for (size_t i = 0; i < results.size(); ++i) bind(&node.outputs[i], results[i]);
}

Vals Cloner::walk_graph(const Graph& graph, const Vals& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) bind(&graph.inputs[i], inputs[i]);
  for (const auto& node : graph.nodes) {
    builder_.sources = node->sources;
    try {
      visit_(*node);
    } catch (const Error& error) {
      throw Error(error.status(), node->label() + ": " + error.what());
    }
  }
  return (*this)[graph.outputs];
}

void Cloner::walk(std::function<void(const Node&)> visit) {
  Vals inputs;
  for (const Value& input : source_.program->inputs) {
    inputs.push_back(builder_.input(source_.input_names[inputs.size()], input.type));
  }
  walk(inputs, std::move(visit));
}

void Cloner::copy_all() {
  walk([this](const Node& node) { copy(node); });
}

Vals Cloner::walk(const Vals& inputs, std::function<void(const Node&)> visit) {
  visit_ = std::move(visit);
  return walk_graph(*source_.program, inputs);
}

Module Cloner::finish() {
  Module module = builder_.finish((*this)[source_.program->outputs], source_.output_names);
  module.vocabulary = source_.vocabulary;
  return module;
}

Module with_outputs(const Module& module, const std::vector<const Value*>& values) {
  Cloner cloner(module);
  cloner.copy_all();
  std::vector<std::string> names;
  for (size_t i = 0; i < values.size(); ++i) names.push_back(std::to_string(i));
  return cloner.builder().finish(cloner[values], names);
}

}  // namespace ingot
