#include "backends/cpu/bf16.h"

#include <algorithm>
#include <unordered_set>

#include "backends/cpu/plan/planner.h"
#include "core/passes/cloner.h"

namespace ingot::cpu {
namespace {

/// This keeps a first layer in f32. To round its image saved a twentieth of the time, and cost up to 7 dB.
constexpr int64_t kLeastDepth = 16;
/// With fewer channels and more pixels than these, Winograd's method is faster in f32, where its tiles are larger.
constexpr int64_t kWinogradDepth = 64, kWinogradPixels = 150;

bool gains_from_bf16(const Node& node) {
  if ((!node.is(op::conv) && !node.is(op::matmul)) || node.type().dtype != DType::f32) return false;
  if (produced_by(node.inputs[1], op::constant) == nullptr) return false;
  const int64_t depth = node.input_type(1).shape.end()[node.is(op::conv) ? -1 : -2].value();
  // Values are read in pairs.
  if (depth < kLeastDepth || depth % 2 != 0) return false;
  return node.is(op::matmul) || !suits_winograd(node) || depth >= kWinogradDepth ||
         product(node.type().shape, 0, 3).bounds().max < kWinogradPixels;
}

Val narrowed(Val x) {
  return x.is(op::cast) && x.operand(0).dtype() == DType::bf16 ? x.operand(0) : cast(x, DType::bf16);
}

/// A kernel stores one result, so an activation that a conv wants as bf16 is bf16 for all its readers.
std::unordered_set<const Value*> stored_narrow(const Graph& graph) {
  std::unordered_set<const Value*> values;
  for_each_node(graph, [&](const Node& node) {
    if (!node.is(op::conv) || !gains_from_bf16(node)) return;
    // Rounded sums let the planner use Winograd's method.
    if (suits_winograd(node)) values.insert(node.output());
    const Node* producer = node.inputs[0]->producer;
    if (producer != nullptr && (producer->op->kind == OpKind::elementwise || takes_epilogue(*producer->op)))
      values.insert(node.inputs[0]);
  });
  for (const Value* output : graph.outputs) values.erase(output);
  return values;
}

}  // namespace

Module with_bf16_products(const Module& module) {
  const std::unordered_set<const Value*> narrow = stored_narrow(*module.program);
  Cloner cloner(module);
  cloner.walk([&](const Node& node) {
    Builder& builder = cloner.builder();
    if (gains_from_bf16(node)) {
      const Vals in = cloner[node.inputs];
      const Val bias = in.size() > 2 ? in[2] : builder.constant(Tensor(DType::f32, {node.type().shape.back().value()}));
      cloner.bind(node.output(), builder.emit(*node.op, {narrowed(in[0]), narrowed(in[1]), bias}, node.attributes));
    } else {
      cloner.copy(node);
    }
    if (node.outputs.size() == 1 && narrow.contains(node.output()))
      cloner.bind(node.output(), cast(narrowed(cloner[node.output()]), DType::f32));
  });
  return cloner.finish();
}

}  // namespace ingot::cpu
