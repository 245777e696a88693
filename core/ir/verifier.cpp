#include "core/ir/verifier.h"

#include <algorithm>
#include <unordered_set>

#include "core/ir/builtin_ops.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

void verify_types(const Node& node, const Bindings& bindings) {
  Constraints constraints;
  if (!std::ranges::equal(infer_types(node, constraints), node.outputs, {}, {}, &Value::type)) {
    bug("its result types are not the inferred ones");
  }
  if (!node.is(op::constant)) return;
  const auto binding = bindings.find(node.text("name"));
  if (binding == bindings.end() || binding->second->type != node.type()) {
    bug("no binding of type {} is named {}", node.type().text(), node.text("name"));
  }
}

void verify_graph(const Graph& graph, const Bindings& bindings, std::unordered_set<const Value*>& visible) {
  const auto all_visible = [&](const std::vector<const Value*>& values) {
    return std::ranges::all_of(values, [&](const Value* value) { return visible.contains(value); });
  };
  for (const Value& input : graph.inputs) visible.insert(&input);
  for (const auto& node : graph.nodes) {
    if (!all_visible(node->inputs)) bug("{} reads a value before its definition", node->label());
    for (const auto& region : node->regions) verify_graph(*region, bindings, visible);
    try {
      verify_types(*node, bindings);
    } catch (const Error& error) {
      bug("{}: {}", node->label(), error.what());
    }
    for (const Value& output : node->outputs) visible.insert(&output);
  }
  if (!all_visible(graph.outputs)) bug("an output is not defined");
  for (const Value& input : graph.inputs) visible.erase(&input);
  for (const auto& node : graph.nodes) {
    for (const Value& output : node->outputs) visible.erase(&output);
  }
}

}  // namespace

void verify(const Module& module) {
  const Graph& program = *module.program;
  if (module.input_names.size() != program.inputs.size() || module.output_names.size() != program.outputs.size()) {
    bug("the program's inputs and outputs do not match their names");
  }
  std::unordered_set<const Value*> visible;
  verify_graph(program, module.bindings, visible);
}

}  // namespace ingot
