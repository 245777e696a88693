// Nodes on floats, for PRO-FP. Sums, softmax and norms are f32 inside, even where the graph is f16.
#include <algorithm>
#include <cmath>

#include "backends/tosa/lowering.h"
#include "backends/tosa/rounding.h"
#include "core/support/fail.h"

namespace ingot::tosa {
namespace {

std::optional<Op> float_operator(const OpDef& op) {
  static const std::unordered_map<const OpDef*, Op> kOperators{
      {&op::exp, Op::exp},         {&op::log, Op::log},
      {&op::sin, Op::sin},         {&op::cos, Op::cos},
      {&op::tanh, Op::tanh},       {&op::erf, Op::erf},
      {&op::sigmoid, Op::sigmoid}, {&op::floor, Op::floor},
      {&op::ceil, Op::ceil},       {&op::reduce_prod, Op::reduce_product}};
  const auto found = kOperators.find(&op);
  return found == kOperators.end() ? same_operator(op) : found->second;
}

bool has_exact_reciprocal(double divisor) {
  int exponent = 0;
  return std::fabs(std::frexp(divisor, &exponent)) == 0.5;
}

Ref mean(Ref x, const Ints& axes, bool to_the_last_bit = false) {
  const Ref total = reduce(Op::reduce_sum, x, axes);
  const double terms = static_cast<double>(x.count()) / static_cast<double>(total.count());
  if (to_the_last_bit && !has_exact_reciprocal(terms)) return rounded_quotient(total, like(total, terms));
  return apply(Op::mul, total, 1 / terms);
}

/// Clamps x. Two clamps in a row are merged into one.
Ref limited(Ref x, double low, double high) {
  if (!x.is(Op::clamp)) return clamp(x, low, high);
  return clamp(x.operands()[0], std::clamp(x.fields().low, low, high), std::clamp(x.fields().high, low, high));
}

Ref as_row(Ref vector, Ref beside) {
  Ints shape(beside.rank(), 1);
  shape.back() = vector.count();
  return cast(reshape(vector, shape), beside.dtype());
}

}  // namespace

Ref Lowering::lower_float(const Node& node) {
  if (node.is(op::cast)) return lower_float_cast(node);
  if (node.is(op::div) || node.is(op::sqrt)) return lower_float_quotient(node);
  if (node.is(op::pow)) return lower_float_power(node);
  if (node.op->kind == OpKind::elementwise) return lower_float_elementwise(node);
  if (node.is(op::conv) || node.is(op::matmul)) return lower_float_product(node);
  if (node.is(op::softmax) || node.is(op::layer_norm) || node.is(op::rms_norm)) return lower_float_rows(node);
  const Ref x = ref(node.inputs[0]);
  if (node.is(op::max_pool)) return max_pool(x, node);
  if (node.is(op::avg_pool)) {
    if (has_average_operator(node, builder_.device())) return average_pool({x}, node);
    const Ref sums = window_sums(Factor{x}, kernel_of(node), window_of(node));
    return apply(Op::mul, sums, cast(builder_.constant(window_shares(node)), float_type_));
  }
  if (node.is(op::top_k) && node.dims("k")[0] == 1)
    return argmax(node.integer("largest") != 0 ? x : apply(Op::negate, x));
  if (node.is(op::reduce_mean))
    return cast(mean(cast(x, DType::f32), node.ints("axes"), before_steps_.contains(node.output())), float_type_);
  const std::optional<Op> reduction = float_operator(*node.op);
  if (!reduction) refuse(node);
  return cast(reduce(*reduction, node.is(op::reduce_sum) ? cast(x, DType::f32) : x, node.ints("axes")), float_type_);
}

Ref Lowering::lower_float_elementwise(const Node& node) {
  if (node.is(op::min) || node.is(op::max)) {
    const double limit = constants_.scalar(node.inputs[1]).value_or(NAN);
    if (!std::isnan(limit))
      return limited(ref(node.inputs[0]), node.is(op::max) ? limit : -INFINITY, node.is(op::min) ? limit : INFINITY);
  }
  Refs in;
  for (const Value* input : node.inputs) in.push_back(ref(input));
  if (node.is(op::select)) return select(in[0], in[1], in[2]);
  if (is_comparison(node)) return compare(*node.op, in[0], in[1]);
  const std::optional<Op> same = float_operator(*node.op);
  if (!same) refuse(node);
  return in.size() > 1 ? apply(*same, in[0], in[1]) : apply(*same, in[0]);
}

Ref Lowering::lower_float_quotient(const Node& node) {
  const bool to_the_last_bit = before_steps_.contains(node.output());
  const Ref x = ref(node.inputs[0]);
  if (node.is(op::sqrt)) return to_the_last_bit ? rounded_root(x) : apply(Op::reciprocal, apply(Op::rsqrt, x));
  const Ref divisor = ref(node.inputs[1]);
  if (to_the_last_bit && !has_exact_reciprocal(constants_.scalar(node.inputs[1]).value_or(0)))
    return rounded_quotient(x, divisor);
  const Ref inverse = apply(Op::reciprocal, divisor);
  return constants_.scalar(node.inputs[0]) == 1 ? inverse : apply(Op::mul, x, inverse);
}

/// The base is not negative. POW is undefined for NaN, for infinities, and for 0 to a power that is not positive.
Ref Lowering::lower_float_power(const Node& node) {
  const Ref base = ref(node.inputs[0]);
  const Ref exponent = ref(node.inputs[1]);
  const auto is_finite = [](Ref x) { return apply(Op::greater, like(x, INFINITY), apply(Op::abs, x)); };
  const auto or_one = [](Ref is_kept, Ref x) { return select(is_kept, x, like(x, 1)); };
  if (const double known = constants_.scalar(node.inputs[1]).value_or(0); known > 0 && std::isfinite(known)) {
    const Ref is_ordinary = is_finite(base);
    return select(is_ordinary, apply(Op::pow, or_one(is_ordinary, base), exponent), base);
  }
  const Ref is_positive = apply(Op::logical_and, apply(Op::greater, base, 0), is_finite(base));
  const Ref is_ordinary = apply(Op::logical_and, is_positive, is_finite(exponent));
  const Ref power = apply(Op::pow, or_one(is_ordinary, base), or_one(is_ordinary, exponent));
  const Ref limit = apply(Op::exp, apply(Op::mul, exponent, apply(Op::log, base)));
  const Ref is_one = apply(Op::logical_or, apply(Op::equal, exponent, 0), apply(Op::equal, base, 1));
  return select(is_ordinary, power, select(is_one, like(limit, 1), limit));
}

Ref Lowering::lower_float_cast(const Node& node) {
  const DType from = node.input_type(0).dtype;
  const DType to = node.type().dtype;
  const Ref x = ref(node.inputs[0]);
  if (from == DType::boolean)
    return select(x, builder_.scalar(float_type_, 1, x.rank()), builder_.scalar(float_type_, 0, x.rank()));
  if (to == DType::boolean) return apply(Op::logical_not, apply(Op::equal, x, 0));
  if (from == DType::u8) return apply(Op::sub, cast(x, float_type_), INT8_MIN);
  if (is_float(to)) return cast(to == DType::f16 ? cast(x, to) : x, stored_type(to));
  // CAST rounds to nearest, and the IR truncates.
  const Ref whole = apply(Op::floor, apply(Op::abs, x));
  const Ref is_negative = apply(Op::greater, like(x, 0), x);
  const Ref truncated = select(is_negative, apply(Op::negate, whole), whole);
  return cast(to == DType::u8 ? apply(Op::add, truncated, INT8_MIN) : truncated, stored_type(to));
}

Ref Lowering::lower_float_product(const Node& node) {
  const Factor x{ref(node.inputs[0])};
  const Factor weights{ref(node.inputs[1])};
  const bool has_bias = node.inputs.size() > 2;
  const Ref bias =
      has_bias ? ref(node.inputs[2]) : builder_.constant(Tensor(float_type_, {node.type().shape.back().value()}));
  if (node.is(op::conv)) return conv(x, weights, bias, window_of(node), node.integer("groups"));
  const Ref sums = matmul(x, weights);
  return cast(has_bias ? apply(Op::add, sums, as_row(bias, sums)) : sums, float_type_);
}

Ref Lowering::lower_float_rows(const Node& node) {
  Ref x = cast(ref(node.inputs[0]), DType::f32);
  const Ints last{x.rank() - 1};
  if (node.is(op::softmax)) {
    x = apply(Op::exp, apply(Op::sub, x, reduce(Op::reduce_max, x, last)));
    return cast(apply(Op::mul, x, apply(Op::reciprocal, reduce(Op::reduce_sum, x, last))), float_type_);
  }
  if (node.is(op::layer_norm)) x = apply(Op::sub, x, mean(x, last));
  x = apply(Op::mul, x, apply(Op::rsqrt, apply(Op::add, mean(apply(Op::mul, x, x), last), node.real("epsilon"))));
  x = apply(Op::mul, x, as_row(ref(node.inputs[1]), x));
  return cast(node.is(op::layer_norm) ? apply(Op::add, x, as_row(ref(node.inputs[2]), x)) : x, float_type_);
}

}  // namespace ingot::tosa
