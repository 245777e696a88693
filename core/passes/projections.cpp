// Makes one product of the three that give attention its queries, keys and values.
#include "core/passes/passes.h"

namespace ingot {
namespace {

/// A product by constant weights, and the views that cut it into heads.
struct Projection {
  Val product;
  Vals views;  // the latest first

  explicit Projection(Val x) {
    for (; x.has_one_use() && (x.is(op::reshape) || x.is(op::transpose)); x = x.operand(0)) views.push_back(x);
    if (!x.is(op::matmul) || !x.has_one_use() || x.operand(1).rank() != 2) return;
    if (x.operand(1).is(op::constant) && x.operands().back().is(op::constant)) product = x;
  }
};

Val merge_projections(Val x) {
  if (!x.is(op::attention)) return {};
  Vals operands = x.operands();
  const Projection all[] = {Projection(operands[0]), Projection(operands[1]), Projection(operands[2])};
  // Cross-attention takes its queries from elsewhere.
  const auto is_merged = [&](size_t i) {
    return all[i].product && all[i].product.operand(0) == all[2].product.operand(0);
  };
  if (!all[2].product || !is_merged(1)) return {};
  Vals weights;
  Vals biases;
  for (size_t i = is_merged(0) ? 0 : 1; i < 3; ++i) {
    const Val product = all[i].product;
    weights.push_back(product.operand(1));
    biases.push_back(product.operands().size() > 2
                         ? product.operand(2)
                         : x.builder().constant(Tensor(product.dtype(), {product.dim(-1).value()})));
  }
  const Val merged = with_operands(all[2].product, {all[2].product.operand(0), concat(weights, 1), concat(biases, 0)});
  Dim start;
  for (size_t i = 3 - weights.size(); i < 3; start += all[i++].product.dim(-1)) {
    operands[i] = slice(merged, merged.rank() - 1, start, all[i].product.dim(-1));
    for (auto view = all[i].views.rbegin(); view != all[i].views.rend(); ++view)
      operands[i] = with_operands(*view, {operands[i]});
  }
  return with_operands(x, operands);
}

}  // namespace

Rule projection_rule() { return {"merge-projections", merge_projections}; }

}  // namespace ingot
