#include "backends/tosa/prepare.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "backends/tosa/masks.h"
#include "backends/tosa/roles.h"
#include "core/eval/value_ranges.h"
#include "core/ir/fold.h"
#include "core/passes/cloner.h"
#include "core/passes/passes.h"
#include "core/passes/quantized.h"

namespace ingot::tosa {
namespace {

constexpr int64_t kMaxUnrolledNodes = 100'000;

bool runs_to_its_limit(const Module& module, const Node& loop) {
  const auto is_true = [&](const Value* value) {
    return module.binding_of(value) && module.binding_of(value)->load().integer(0) != 0;
  };
  const Dim& limit = loop.dims("limit")[0];
  return limit.is_static() && limit.value() > 0 &&
         limit.value() <= kMaxUnrolledNodes / (node_count(*loop.regions[0]) + 1) && loop.dims("symbols").empty() &&
         is_true(loop.inputs[0]) && is_true(loop.regions[0]->outputs[0]);
}

void copy_unrolled(const Module& module, const Node& node, Cloner& cloner) {
  if (!node.is(op::loop) || !runs_to_its_limit(module, node)) return cloner.copy(node);
  const Graph& body = *node.regions[0];
  const size_t carried = node.inputs.size();
  Vals state = cloner[node.inputs];
  std::vector<Vals> stacks(body.outputs.size());
  for (int64_t trip = 0; trip < node.dims("limit")[0].value(); ++trip) {
    state[0] = cloner.builder().dim(trip);
    for (size_t i = 0; i < carried; ++i) cloner.bind(&body.inputs[i], state[i]);
    for (const auto& inner : body.nodes) copy_unrolled(module, *inner, cloner);
    state = cloner[body.outputs];
    for (size_t i = carried; i < state.size(); ++i) stacks[i].push_back(unsqueeze(state[i], 0));
  }
  for (size_t i = 1; i < state.size(); ++i)
    cloner.bind(&node.outputs[i - 1], i < carried ? state[i] : concat(stacks[i], 0));
}

Module unroll_loops(const Module& module) {
  Cloner cloner(module);
  cloner.walk([&](const Node& node) { copy_unrolled(module, node, cloner); });
  return cloner.finish();
}

/// Moves a reshape, transpose or slice of quantized weights before their dequantize, so that the conv or matmul reads
/// the dequantize directly.
Val move_quantized_constant(Val x) {
  if (!x.is(op::transpose) && !x.is(op::reshape) && !x.is(op::slice)) return {};
  if (!x.operand(0).is(op::dequantize) || !x.operand(0).operand(0).is(op::constant)) return {};
  const std::optional<Quantized> parts = as_quantized(x);
  return parts ? dequantize(parts->stored, parts->scale, parts->zero_point) : Val();
}

Val scatter_as_gather(Val x) {
  if (!x.is(op::scatter) || x.node().integer("combine") != static_cast<int64_t>(Combine::replace)) return {};
  const std::optional<Tensor> indices = evaluate_constant(x.operand(1));
  if (!indices) return {};
  const int64_t rows = x.dim(0).value();
  Ints sources = axis_range(0, rows);
  for (int64_t k = 0; k < indices->count(); ++k) {
    const int64_t index = indices->integer(k);
    if (index < -rows || index >= rows) return {};
    sources[index < 0 ? index + rows : index] = rows + k;
  }
  return gather(ingot::concat({x.operand(0), x.operand(2)}, 0),
                x.builder().constant(Tensor::of_integers(DType::i64, {rows}, sources)), 0);
}

/// A parallel prefix scan: combines each element with the one 1, 2, 4, … places before it.
Val running_total_in_steps(Val x) {
  if ((!x.is(op::cumsum) && !x.is(op::cumprod)) || !is_static(x.shape())) return {};
  const int64_t axis = x.node().integer("axis");
  Val total = x.operand(0);
  for (int64_t step = 1; step < x.dim(axis).value(); step *= 2) {
    total = apply(x.is(op::cumsum) ? op::add : op::mul, total,
                  pad_axis(total, axis, step, -step, x.is(op::cumsum) ? 0 : 1));
  }
  return total;
}

/// PRO-FP has no data movement for integers, so the cast to float goes first.
Val cast_before_moving(Val x) {
  if (!x.is(op::cast) || !is_float(x.dtype()) || !is_integer(x.operand(0).dtype())) return {};
  const Val moved = x.operand(0);
  if (!is_kind(moved, OpKind::movement) || moved.operands().size() > 1) return {};
  return with_operands(moved, {cast(moved.operand(0), x.dtype())});
}

Val flag_through_float(Val x) {
  if (!x.is(op::cast) || x.dtype() != DType::boolean || !is_integer(x.operand(0).dtype())) return {};
  return logical_not(equal(cast(x.operand(0), DType::f32), 0));
}

Val with_sign_of(Val x, Val magnitude) { return select(less(x, 0), -magnitude, magnitude); }

Val round_to_even(Val x) {
  const Val below = floor(x);
  const Val rest = x - below;
  const Val is_odd = less(2 * floor(below * 0.5), below);
  return select(less(0.5, rest) | (equal(rest, 0.5) & is_odd), below + 1, below);
}

/// TOSA's POW is defined only for a base that is not negative.
Val signed_power(Val base, Val exponent) {
  const std::optional<double> known = exponent.scalar();
  if (known == 0.5) return sqrt(base);
  if (base.is(op::abs) || base.scalar() > 0) return {};
  const Val magnitude = apply(op::pow, abs(base), exponent);
  if (known && std::fmod(*known, 2) == 0) return magnitude;
  const Val is_real = equal(floor(exponent), exponent) | equal(base, -INFINITY);
  const Val is_odd = equal(exponent - 2 * floor(exponent * 0.5), 1);
  return select(less(base, 0), select(is_real, select(is_odd, -magnitude, magnitude), NAN), magnitude);
}

/// A composite that the lowering and the other rules know nothing about.
Val decompose_unknown(Val x) {
  constexpr const OpDef* kKnown[] = {&op::softmax,   &op::layer_norm, &op::rms_norm, &op::gelu,
                                     &op::gelu_tanh, &op::attention,  &op::quantize, &op::dequantize};
  return x.node().op->decompose && std::ranges::count(kKnown, x.node().op) == 0 ? decomposed(x) : Val();
}

/// LeakyRelu and PRelu, for which a comparison is slow or missing.
Val leaky_without_select(Val result) {
  if (!result.is(op::select) || !is_float(result.dtype())) return {};
  const Val test = result.operand(0);
  const Val scaled = result.operand(1);
  const Val x = result.operand(2);
  if (!test.is(op::lt) || test.operand(0) != x || test.operand(1).scalar() != 0 || !scaled.is(op::mul) ||
      scaled.operand(0) != x)
    return {};
  const Val slope = scaled.operand(1);
  const bool is_gentle = slope.is(op::constant) && Range{0, 1}.holds(range_of(slope.binding()->load()));
  return is_gentle ? maximum(x, scaled) : maximum(x, 0) + minimum(x, 0) * slope;
}

/// Without a mask, the scores and the weights can be ordinary activations.
Val split_attention(Val x) {
  if (!x.is(op::attention) || x.operands().size() > 3 || x.operand(1).dim(1) != x.dim(1) ||
      is_dequantized(x.operand(0).value()))
    return {};
  return matmul(softmax(matmul(x.operand(0), transpose(x.operand(1), {0, 1, 3, 2})) * x.node().real("scale")),
                x.operand(2));
}

/// Float functions that TOSA lacks, from those it has.
Val expand_function(Val x) {
  if (x.operands().empty() || !is_float(x.operand(0).dtype())) {
    return x.is(op::dequantize) && !x.operand(0).is(op::constant) ? decomposed(x) : Val();
  }
  if (x.is(op::attention) || x.is(op::gelu) || x.is(op::gelu_tanh) || x.is(op::quantize)) return decomposed(x);
  const Val a = x.operand(0);
  if (x.is(op::tan)) return apply(op::sin, a) / apply(op::cos, a);
  if (x.is(op::cosh)) return exp(a - std::numbers::ln2) + exp(-a - std::numbers::ln2);
  if (x.is(op::sinh)) return tanh(a) * apply(op::cosh, a);
  if (x.is(op::round)) return round_to_even(a);
  if (x.is(op::pow)) return signed_power(a, x.operand(1));
  // For large arguments, uses the asymptote log(2x), as a sum or a square would overflow (in f16, from 256 on).
  const auto far_out = [](Val size, Val nearer) {
    return select(less(200, size), log(size) + std::numbers::ln2, nearer);
  };
  if (x.is(op::acosh)) return far_out(a, log(a + sqrt(a - 1) * sqrt(a + 1)));
  // Near zero the logarithms lose all precision, and two terms of the Taylor series are enough.
  const auto near_zero = [&](double cubic, Val elsewhere) {
    return select(less(abs(a), 0.03), a + cubic * a * a * a, elsewhere);
  };
  if (x.is(op::asinh)) return near_zero(-1.0 / 6, with_sign_of(a, far_out(abs(a), log(abs(a) + sqrt(a * a + 1)))));
  if (x.is(op::atanh)) return near_zero(1.0 / 3, 0.5 * log((1 + a) / (1 - a)));
  return {};
}

}  // namespace

Pipeline preparation(const Target& target) {
  Rules rules = algebra_rules();
  rules.insert(rules.end(), {{"decompose", decompose_unknown},
                             {"move-quantized-constant", move_quantized_constant},
                             {"flatten-in-place", flatten_in_place},
                             {"scatter-as-gather", scatter_as_gather},
                             {"running-total-in-steps", running_total_in_steps}});
  if (!target.has(kProFp)) {
    rules.insert(rules.end(), {{"plain-attention", plain_attention}, {"leaky-without-select", leaky_without_select}});
    if (target.device().fuses_rescales) rules.push_back({"split-attention", split_attention});
  } else {
    rules.insert(rules.end(), {{"cast-before-moving", cast_before_moving},
                               {"flag-through-float", flag_through_float},
                               {"expand-function", expand_function}});
  }
  return {{"unroll-loops", unroll_loops}, rule_pass("legalize", rules), {"cse", eliminate_common_subexpressions}};
}

}  // namespace ingot::tosa
