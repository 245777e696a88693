#include <algorithm>

#include "backends/tosa/prepare.h"
#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/passes/quantized.h"

namespace ingot::tosa {
namespace {

int64_t count_transposes(const Module& module) {
  return std::ranges::count_if(module.program->nodes, [](const auto& node) { return node->is(op::transpose); });
}

/// The permutation of the first transpose that `input` reaches through ops that keep the order of its axes.
Ints first_transpose(const Graph& graph, const Value* input) {
  std::unordered_set<const Value*> reached{input};
  for (const auto& node : graph.nodes) {
    if (node->outputs.size() != 1 || node->type().rank() != input->type.rank()) continue;
    if (std::ranges::none_of(node->inputs, [&](const Value* operand) { return reached.contains(operand); })) continue;
    if (node->is(op::transpose)) return node->ints("perm");
    if (node->op->kind == OpKind::elementwise || node->is(op::pad) || node->is(op::slice) || node->is(op::concat)) {
      reached.insert(node->output());
    }
  }
  return {};
}

/// With one channel, the transpose to channels-last has become a reshape.
bool is_reshaped_to_channels_last(const Graph& graph, const Value* input) {
  return input->uses == 1 && input->type.rank() == 4 && input->type.shape[1] == 1 &&
         std::ranges::any_of(graph.nodes, [&](const auto& node) {
           return node->is(op::reshape) && node->inputs[0] == input &&
                  node->type().shape == permuted(input->type.shape, {0, 2, 3, 1});
         });
}

Module with_transposed_input(const Module& module, size_t index, const Ints& perm) {
  Cloner cloner(module);
  Builder& builder = cloner.builder();
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    const Value& input = module.program->inputs[i];
    const Val given = builder.input(module.input_names[i],
                                    i == index ? Type{input.type.dtype, permuted(input.type.shape, perm)} : input.type);
    cloner.bind(&input, i == index ? transpose(given, inverse(perm)) : given);
  }
  for (const auto& node : module.program->nodes) cloner.copy(*node);
  Rules sinking = algebra_rules();
  std::ranges::copy(layout_rules(), std::back_inserter(sinking));
  Rules tidying = algebra_rules();
  tidying.push_back({"transpose-as-reshape", transpose_as_reshape});
  return PassManager().run(cloner.finish(), {rule_pass("channels-last", sinking), rule_pass("tidy-layout", tidying)});
}

/// Recomputes `x`, a flattened transpose with optional elementwise ops after it, without the transpose. Sets
/// `transposed` to the transpose that was left out.
Val unpermuted(Val x, Val& transposed) {
  if (x.is(op::reshape) && x.operand(0).is(op::transpose)) {
    transposed = x.operand(0);
    const bool keeps_rows = transposed.node().ints("perm")[0] == 0 && product(transposed.shape(), 1) == x.dim(-1);
    return keeps_rows ? reshape(transposed.operand(0), x.shape()) : Val();
  }
  if (!is_kind(x, OpKind::elementwise)) return {};
  Vals operands = x.operands();
  if (!std::all_of(operands.begin() + 1, operands.end(), [](Val other) { return other.count() == 1; })) return {};
  operands[0] = unpermuted(operands[0], transposed);
  return operands[0] ? with_operands(x, operands) : Val();
}

}  // namespace

Val flatten_in_place(Val x) {
  if (!x.is(op::matmul) || x.operand(1).rank() != 2) return {};
  Vals operands = x.operands();
  const Val weights = operands[1];
  if (!(weights.is(op::dequantize) ? weights.operand(0) : weights).is(op::constant)) return {};
  Val transposed;
  operands[0] = unpermuted(operands[0], transposed);
  if (!operands[0]) return {};
  // The weights' output axis takes the place of the rows, which the transpose leaves alone.
  Shape shape = transposed.shape();
  shape[0] = weights.dim(1);
  const Val by_output = transpose(reshape(transpose(weights, {1, 0}), shape), inverse(transposed.node().ints("perm")));
  operands[1] = transpose(reshape(by_output, {weights.dim(1), weights.dim(0)}), {1, 0});
  return with_operands(x, operands);
}

Relaid peel_transposes(const Module& module, const quant::States& states) {
  Relaid result{module, std::vector<Ints>(module.input_names.size()), {}};
  for (size_t i = 0; i < module.input_names.size(); ++i) {
    const Graph& graph = *result.module.program;
    const bool is_free = is_reshaped_to_channels_last(graph, &graph.inputs[i]);
    const Ints perm = is_free ? Ints{0, 2, 3, 1} : first_transpose(graph, &graph.inputs[i]);
    if (perm.empty() || std::ranges::count(states, i, &quant::State::input) > 0) continue;
    Module candidate = with_transposed_input(result.module, i, perm);
    if (count_transposes(candidate) >= count_transposes(result.module) + (is_free ? 1 : 0)) continue;
    result.module = std::move(candidate);
    result.input_perms[i] = perm;
  }
  Cloner cloner(result.module);
  cloner.copy_all();
  Vals outputs = cloner[result.module.program->outputs];
  for (Val& output : outputs) {
    const bool is_peeled =
        output.is(op::transpose) && std::ranges::count(states, result.output_perms.size(), &quant::State::output) == 0;
    result.output_perms.push_back(is_peeled ? inverse(output.node().ints("perm")) : Ints());
    if (is_peeled) output = output.operand(0);
  }
  Module peeled = cloner.builder().finish(outputs, module.output_names);
  result.module = std::move(peeled);
  return result;
}

}  // namespace ingot::tosa
