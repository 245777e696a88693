#include "core/ops/forest.h"

#include <cmath>

#include "core/support/fail.h"

namespace ingot {
namespace {

Types infer_forest(const Node& node, Constraints&) {
  const Type& x = node.input_type(0);
  if (x.rank() != 2 || (x.dtype != DType::f32 && x.dtype != DType::f64) || !x.shape[1].is_static())
    invalid("expected rows of f32 or f64 with a fixed length, found {}", x.text());
  const auto is_table = [&](size_t index, DType dtype, const Dim& width) {
    const Type& type = node.input_type(index);
    return type.dtype == dtype && type.rank() == 2 && is_static(type.shape) && type.shape[1] == width;
  };
  const Shape& leaves = node.input_type(4).shape;
  if (!is_table(2, DType::i32, 4) || !is_table(3, DType::i32, 2) || leaves.empty() ||
      !is_table(4, x.dtype, leaves.back()) || node.input_type(1) != Type{x.dtype, {node.input_type(2).shape[0]}} ||
      node.integer("columns") < 0)
    invalid("expected thresholds [n], nodes i32[n, 4], trees i32[t, 2] and leaves [rows, width]");
  return {{x.dtype, {x.shape[0], node.integer("columns")}}};
}

Tensor evaluate_forest(const Evaluation& e) {
  const Tensor& x = e.inputs[0];
  const Forest model{e.inputs[1], e.inputs[2], e.inputs[3], e.inputs[4], e.node.integer("columns")};
  model.check(x.shape()[1]);
  const std::span<const TreeNode> nodes = model.node_rows();
  const int64_t width = model.leaves.shape()[1];
  Tensor result = e.zeroed_output();
  for (int64_t row = 0; row < x.shape()[0]; ++row) {
    for (const Tree& tree : model.tree_rows()) {
      int64_t at = tree.root;
      while (nodes[at].feature != TreeNode::kLeaf) {
        const double value = x.real(row * x.shape()[1] + nodes[at].feature);
        const bool is_at_most = std::isnan(value) ? nodes[at].takes_nan != 0 : value <= model.thresholds.real(at);
        at = is_at_most ? nodes[at].at_most : nodes[at].otherwise;
      }
      for (int64_t k = 0; k < width; ++k) {
        const int64_t place = row * model.columns + tree.first_column + k;
        result.set_real(place, result.real(place) + model.leaves.real(nodes[at].at_most * width + k));
      }
    }
  }
  return result;
}

}  // namespace

const OpDef op::forest{
    .name = "forest", .min_inputs = 5, .attributes = {"columns"}, .infer = infer_forest, .evaluate = evaluate_forest};

void Forest::check(int64_t features) const {
  const int64_t count = nodes.shape()[0];
  const auto is_within = [](int64_t index, int64_t begin, int64_t end) { return index >= begin && index < end; };
  for (int64_t index = 0; index < count; ++index) {
    const TreeNode& node = node_rows()[index];
    const bool is_sound = node.feature == TreeNode::kLeaf
                              ? is_within(node.at_most, 0, leaves.shape()[0])
                              : is_within(node.feature, 0, features) && is_within(node.at_most, index + 1, count) &&
                                    is_within(node.otherwise, index + 1, count);
    if (!is_sound) invalid("node {} of the forest has an index that is out of range", index);
  }
  for (const Tree& tree : tree_rows()) {
    if (!is_within(tree.root, 0, count) || !is_within(tree.first_column, 0, columns - leaves.shape()[1] + 1))
      invalid("a tree of the forest has an index that is out of range");
  }
}

Val forest(Val x, const Forest& model) {
  Builder& builder = x.builder();
  return builder.emit(op::forest,
                      {x, builder.constant(model.thresholds), builder.constant(model.nodes),
                       builder.constant(model.trees), builder.constant(model.leaves)},
                      {{"columns", model.columns}});
}

}  // namespace ingot
