#include "backends/tosa/rounding.h"

#include <array>

#include "backends/tosa/lowering.h"

namespace ingot::tosa {
namespace {

bool is_step(const Node& node) {
  return node.is(op::floor) || node.is(op::ceil) || is_comparison(node) ||
         (node.is(op::cast) && !is_float(node.type().dtype));
}

/// Whether the op is exact in IEEE 754 whenever its true result is a whole number, which a model may rely on.
bool is_exact(const Node& node) {
  return node.op->kind == OpKind::movement || is_reduction(*node.op) ||
         is_any(node, {&op::neg, &op::abs, &op::add, &op::sub, &op::mul, &op::div, &op::min, &op::max, &op::sqrt,
                       &op::select, &op::cast});
}

/// Veltkamp's split into two numbers of 12 bits, whose products f32 holds exactly.
std::array<Ref, 2> halves(Ref x) {
  const Ref spread = apply(Op::mul, x, (1 << 12) + 1);
  const Ref high = apply(Op::sub, spread, apply(Op::sub, spread, x));
  return {high, apply(Op::sub, x, high)};
}

/// One step of Newton's method toward `estimate` × `factor` = `goal`, from a residual that has no rounding error.
Ref refined(Ref estimate, Ref factor, Ref goal, Ref slope) {
  const std::array<Ref, 2> left = halves(estimate);
  const std::array<Ref, 2> right = halves(factor);
  Ref residual = goal;
  for (const Ref a : left) {
    for (const Ref b : right) residual = apply(Op::sub, residual, apply(Op::mul, a, b));
  }
  const Ref step = apply(Op::mul, residual, slope);
  // A larger correction, or NaN, comes from an infinity, a zero or an underflow, and is not applied.
  const Ref most = apply(Op::mul, apply(Op::abs, estimate), 0x1p-20);
  const Ref is_small = apply(Op::greater, most, apply(Op::abs, step));
  return select(is_small, apply(Op::add, estimate, step), estimate);
}

}  // namespace

std::unordered_set<const Value*> values_before_steps(const Graph& graph) {
  std::unordered_set<const Value*> values;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = *graph.nodes[i];
    if (!is_step(node) && !(is_exact(node) && values.contains(node.output()))) continue;
    for (const Value* input : node.inputs) {
      if (is_float(input->type.dtype)) values.insert(input);
    }
  }
  return values;
}

Ref rounded_quotient(Ref dividend, Ref divisor) {
  const Ref a = cast(dividend, DType::f32);
  const Ref b = cast(divisor, DType::f32);
  const Ref inverse = apply(Op::reciprocal, b);
  return cast(refined(apply(Op::mul, a, inverse), b, a, inverse), dividend.dtype());
}

Ref rounded_root(Ref x) {
  const Ref square = cast(x, DType::f32);
  const Ref inverse = apply(Op::rsqrt, square);
  const Ref root = apply(Op::reciprocal, inverse);
  return cast(refined(root, root, square, apply(Op::mul, inverse, 0.5)), x.dtype());
}

}  // namespace ingot::tosa
