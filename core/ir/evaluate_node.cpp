#include "core/ir/evaluate_node.h"

#include <unordered_map>

#include "core/ir/builder.h"
#include "core/support/fail.h"

namespace ingot {
namespace {

/// The operands have fixed sizes here, so the decomposition is straight-line code without guards.
Tensor evaluate_decomposition(const Node& composite, std::span<const Tensor> inputs) {
  Builder builder;
  Vals operands;
  std::unordered_map<const Value*, Tensor> values;
  for (const Tensor& input : inputs) values[operands.emplace_back(builder.input("", type_of(input))).value()] = input;
  const Module module = builder.finish({composite.op->decompose(composite, operands)}, {""});
  for (const auto& node : module.program->nodes) {
    Tensors tensors;
    for (const Value* input : node->inputs) tensors.push_back(values.at(input));
    const BindingPtr constant = module.binding_of(node->output());
    values[node->output()] =
        constant ? constant->load() : in_context(node->label(), [&] { return evaluate_static(*node, tensors); });
  }
  return values.at(module.program->outputs[0]);
}

}  // namespace

Tensor evaluate_node(const Evaluation& evaluation) {
  const OpDef& op = *evaluation.node.op;
  // The other axes of an empty tensor may be far too long to walk.
  if (element_count(evaluation.output_shape()) == 0) return evaluation.zeroed_output();
  return op.evaluate ? op.evaluate(evaluation) : evaluate_decomposition(evaluation.node, evaluation.inputs);
}

Tensor evaluate_static(const Node& node, std::span<const Tensor> inputs) {
  return evaluate_node({node, inputs, [](const Dim& dim) { return dim.value(); }});
}

}  // namespace ingot
