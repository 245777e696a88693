// Recognizes composite ops that exporters write as primitives. These rules expect constant operands on the right.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/passes/passes.h"

namespace ingot {
namespace {

/// The tolerance allows for a constant that was typed with six digits.
bool near(double value, double expected) { return std::fabs(value - expected) <= 2e-6 * std::fabs(expected); }

/// A value as a number times other values, however the multiplications were grouped.
struct Product {
  double coefficient = 1;
  Vals factors;

  /// `whole` is never split.
  explicit Product(Val x, Val whole = {}) { add(x, whole, 4); }

  [[nodiscard]] bool is(double number, Val x, size_t power) const {
    return near(coefficient, number) && factors == Vals(power, x);
  }

 private:
  void add(Val x, Val whole, int depth) {
    if (const std::optional<double> number = x.scalar()) {
      coefficient *= *number;
    } else if (x != whole && depth > 0 && x.is(op::mul)) {
      add(x.operand(0), whole, depth - 1);
      add(x.operand(1), whole, depth - 1);
    } else if (x != whole && depth > 0 && x.is(op::div) && x.operand(1).scalar()) {
      coefficient /= x.operand(1).scalar().value_or(1);
      add(x.operand(0), whole, depth - 1);
    } else {
      factors.push_back(x);
    }
  }
};

/// Strips multiplications and divisions by constants from `x`, and accumulates them in `scale`.
Val unscaled(Val x, double& scale) {
  while (x.is(op::mul) || x.is(op::div)) {
    const std::optional<double> number = x.operand(1).scalar();
    if (!number) break;
    scale = x.is(op::mul) ? scale * *number : scale / *number;
    x = x.operand(0);
  }
  return x;
}

/// The operand of `x`, if `x` is this reduction of the last axis alone.
Val reduced_row(Val x, const OpDef& reduction) {
  return x.is(reduction) && x.node().ints("axes") == Ints{x.rank() - 1} ? x.operand(0) : Val();
}

struct Quotient {
  Val numerator, denominator;
};

Quotient as_quotient(Val x) {
  if (x.is(op::div)) return {x.operand(0), x.operand(1)};
  for (size_t side = 0; x.is(op::mul) && side < 2; ++side) {
    const Val reciprocal = x.operand(side);
    if (reciprocal.is(op::div) && reciprocal.operand(0).scalar() == 1)
      return {x.operand(1 - side), reciprocal.operand(1)};
  }
  return {};
}

Val find_rms_norm(Val x) {
  const auto [input, root] = as_quotient(x);
  if (!root.is(op::sqrt) || !root.operand(0).is(op::add) || !input.rank() || !input.dim(-1).is_static()) return {};
  const std::optional<double> epsilon = root.operand(0).operand(1).scalar();
  const Val square = reduced_row(root.operand(0).operand(0), op::reduce_mean);
  if (!epsilon || !square.is(op::mul) || square.operands() != Vals{input, input}) return {};
  return rms_norm(input, *epsilon);
}

Val find_layer_norm(Val x) {
  if (!x.is(op::rms_norm) || !x.operand(0).is(op::sub)) return {};
  const Val input = x.operand(0).operand(0);
  if (reduced_row(x.operand(0).operand(1), op::reduce_mean) != input) return {};
  return layer_norm(input, x.node().real("epsilon"), x.operand(1));
}

/// If `x` is a row less its mean: that row.
Val before_centring(Val x) {
  return x.is(op::sub) && reduced_row(x.operand(1), op::reduce_mean) == x.operand(0) ? x.operand(0) : Val();
}

Val before_squaring(Val x) { return x.is(op::mul) && x.operand(0) == x.operand(1) ? x.operand(0) : Val(); }

/// Keras takes a variance as max(mean(d²) − mean(d)², 0), where d has been centred already.
Val plain_variance(Val x) {
  if (!x.is(op::max) || x.operand(1).scalar() != 0 || !x.operand(0).is(op::sub)) return {};
  const Val power = x.operand(0).operand(0);
  const Val row = before_squaring(reduced_row(power, op::reduce_mean));
  return before_centring(row) && reduced_row(before_squaring(x.operand(0).operand(1)), op::reduce_mean) == row ? power
                                                                                                               : Val();
}

/// TensorFlow scales first and multiplies the input last: with s = γ / sqrt(variance + ε), it writes (x − mean) s, or
/// else x s + (β − mean s).
Val find_scaled_norm(Val x) {
  const bool is_expanded = x.is(op::add) && x.operand(1).is(op::sub);
  const Val scaled = is_expanded ? x.operand(0) : x;
  if (!scaled.is(op::mul) || !scaled.operand(1).is(op::mul)) return {};
  const Val inverse = scaled.operand(1).operand(0);
  const Val gain = scaled.operand(1).operand(1);
  if (!inverse.is(op::div) || inverse.operand(0).scalar() != 1 || !gain.is(op::constant)) return {};
  const Val root = inverse.operand(1);
  if (!root.is(op::sqrt) || !root.operand(0).is(op::add)) return {};
  const Val centred = before_squaring(reduced_row(root.operand(0).operand(0), op::reduce_mean));
  if (!is_expanded) return centred == scaled.operand(0) ? centred / root * gain : Val();
  const Val shift = x.operand(1).operand(1);
  const bool is_norm = before_centring(centred) == scaled.operand(0) && shift.is(op::mul) &&
                       shift.operands() == Vals{centred.operand(1), scaled.operand(1)};
  return is_norm ? centred / root * gain + x.operand(1).operand(0) : Val();
}

Val absorb_norm_affine(Val x) {
  if (!x.is(op::mul) && !x.is(op::add)) return {};
  const Val norm = x.operand(0);
  const bool takes_it = norm.is(op::layer_norm) || (norm.is(op::rms_norm) && x.is(op::mul));
  if (!takes_it || !norm.has_one_use() || x.shape() != norm.shape()) return {};
  if (!x.operand(1).is(op::constant) || !is_row(x.operand(1))) return {};
  const Val row = flatten(x.operand(1));
  Vals operands = norm.operands();
  for (size_t i = x.is(op::mul) ? 1 : 2; i < operands.size(); ++i) operands[i] = with_operands(x, {operands[i], row});
  return with_operands(norm, operands);
}

Val find_softmax(Val x) {
  const auto [exponentials, total] = as_quotient(x);
  if (!exponentials.is(op::exp) || reduced_row(total, op::reduce_sum) != exponentials) return {};
  const Val shifted = exponentials.operand(0);
  if (!shifted.is(op::sub) || reduced_row(shifted.operand(1), op::reduce_max) != shifted.operand(0)) return {};
  return softmax(shifted.operand(0));
}

bool is_tanh_gelu_argument(Val argument, Val input) {
  double scale = 1;
  const Val sum = unscaled(argument, scale);
  if (!near(scale, std::sqrt(2 / std::numbers::pi)) || !sum.is(op::add)) return false;
  const size_t cubic = sum.operand(0) == input ? 1 : 0;
  return sum.operand(1 - cubic) == input && Product(sum.operand(cubic), input).is(0.044715, input, 3);
}

Val find_gelu(Val x) {
  if (!x.is(op::mul) || !is_float(x.dtype())) return {};
  for (const Val gate : Product(x).factors) {
    if (!gate.is(op::add) || gate.operand(1).scalar() != 1) continue;
    const Val curve = gate.operand(0);
    if (!curve.is(op::erf) && !curve.is(op::tanh)) continue;
    double scale = 1;
    const Val core = unscaled(curve.operand(0), scale);
    for (const Val input : curve.is(op::tanh) && core.is(op::add) ? core.operands() : Vals{core}) {
      const Product whole(x, input);
      if (!near(whole.coefficient, 0.5) || !std::ranges::is_permutation(whole.factors, Vals{input, gate})) continue;
      if (curve.is(op::erf) && near(scale, 1 / std::numbers::sqrt2)) return apply(op::gelu, input);
      if (curve.is(op::tanh) && is_tanh_gelu_argument(curve.operand(0), input)) return apply(op::gelu_tanh, input);
    }
  }
  return {};
}

/// PyTorch writes where(isnan(p), 0, p) after the softmax, for queries that may attend to nothing.
Val before_nan_is_zeroed(Val x) {
  if (!x.is(op::select) || x.operand(1).scalar() != 0) return {};
  const Val is_nan = x.operand(0);
  if (!is_nan.is(op::bit_xor) || is_nan.operand(1).scalar() != 1 || !is_nan.operand(0).is(op::eq)) return {};
  return is_nan.operand(0).operands() == Vals(2, x.operand(2)) ? x.operand(2) : Val();
}

bool is_plain_matmul(Val x) {
  if (!x.is(op::matmul) || x.operands().size() != 2 || x.operand(1).rank() != x.rank()) return false;
  return std::equal(x.operand(0).shape().begin(), x.operand(0).shape().end() - 2, x.operand(1).shape().begin());
}

Val find_attention(Val x) {
  if (!is_plain_matmul(x) || x.rank() < 3 || x.rank() > 4 || !is_float(x.dtype())) return {};
  const Val unzeroed = before_nan_is_zeroed(x.operand(0));
  const Val weights = unzeroed ? unzeroed : x.operand(0);
  if (!weights.is(op::softmax) || !x.operand(0).has_one_use()) return {};
  const Val logits = weights.operand(0);
  for (size_t side = 0; side < (logits.is(op::add) ? 2U : 1U); ++side) {
    double scale = 1;
    const Val summand = logits.is(op::add) ? logits.operand(side) : logits;
    // Where the mask may be larger than the scores, the queries and keys are broadcast in their place.
    const Val scores = unscaled(summand.is(op::broadcast) ? summand.operand(0) : summand, scale);
    if (!is_plain_matmul(scores) || summand.shape() != logits.shape()) continue;
    const auto factor = [&](size_t index, int64_t depth_axis) {
      const Val own = unscaled(scores.operand(index), scale);
      Shape shape = summand.shape();
      shape.end()[depth_axis] = own.dim(depth_axis);
      return with_rank(broadcast(own, shape), 4);
    };
    const Val q = factor(0, -1);
    const Val k = transpose(factor(1, -2), {0, 1, 3, 2});
    const Val mask = logits.is(op::add) ? logits.operand(1 - side) : Val();
    const ZeroRows zero_rows = unzeroed ? ZeroRows::any_nan : ZeroRows::none;
    return reshape(attention(q, k, with_rank(x.operand(1), 4), mask, scale, zero_rows), x.shape());
  }
  return {};
}

/// x[batch, heads, length, depth] before each of its heads was repeated; or empty.
Val before_heads_repeat(Val x) {
  if (x.is(op::broadcast) && x.operand(0).rank() == 4 && x.operand(0).dim(1) == x.dim(1)) {
    const Val fewer = before_heads_repeat(x.operand(0));
    return fewer ? broadcast(fewer, {x.dim(0), fewer.dim(1), x.dim(2), x.dim(3)}) : Val();
  }
  if (!x.is(op::reshape) || !x.operand(0).is(op::broadcast) || x.operand(0).rank() != 5) return {};
  const Shape& copies = x.operand(0).shape();
  const Shape once{copies[0], copies[1], 1, copies[3], copies[4]};
  const Val source = x.operand(0).operand(0);
  if (source.shape() != once || !is_static({copies[1], copies[2]}) ||
      x.shape() != Shape{copies[0], copies[1] * copies[2], copies[3], copies[4]})
    return {};
  return squeeze(source, 2);
}

/// Attention takes fewer heads of keys and values as they are.
Val share_heads(Val x) {
  if (!x.is(op::attention)) return {};
  Vals operands = x.operands();
  for (const size_t i : {1, 2}) operands[i] = before_heads_repeat(operands[i]);
  return operands[1] && operands[2] && operands[1].dim(1) == operands[2].dim(1) ? with_operands(x, operands) : Val();
}

/// Adds up the biases of attention's scores, such as a position's and a window's, so that one mask is left.
Val merge_score_biases(Val x) {
  constexpr size_t kMostBiases = 4;
  if (!x.is(op::softmax)) return {};
  Val scores = x.operand(0);
  Vals sums;
  const auto is_scores = [](Val value) {
    double scale = 1;
    return is_plain_matmul(unscaled(value, scale));
  };
  for (; scores.has_one_use() && sums.size() < kMostBiases; scores = scores.operand(0)) {
    if (scores.is(op::add) && scores.operand(0).shape() == scores.shape()) {
      sums.push_back(scores);
    } else if (!scores.is(op::reshape)) {
      break;
    }
  }
  if (sums.size() < 2 || !is_scores(scores) || scores.shape() != x.shape()) return {};
  Vals biases;
  for (const Val sum : sums)
    biases.push_back(sum.shape() == x.shape() ? sum.operand(1)
                                              : reshape(broadcast(sum.operand(1), sum.shape()), x.shape()));
  return softmax(scores + combined(op::add, biases));
}

}  // namespace

Rules biased_attention_rules() {
  return {{"merge-score-biases", merge_score_biases}, {"attention", find_attention}, {"shared-heads", share_heads}};
}

Rules recognition_rules() {
  return {
      {"rms-norm", find_rms_norm},
      {"layer-norm", find_layer_norm},
      {"plain-variance", plain_variance},
      {"scaled-norm", find_scaled_norm},
      {"norm-affine", absorb_norm_affine},
      {"softmax", find_softmax},
      {"gelu", find_gelu},
      {"attention", find_attention},
  };
}

}  // namespace ingot
