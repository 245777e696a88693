#include "frontends/onnx/ops/ml_scores.h"

#include <algorithm>
#include <numbers>

namespace ingot::onnx_import {
namespace {

/// By Winitzki's approximation of the inverse error function, as in ONNX Runtime and in ONNX's reference.
Val probit(Val probability) {
  constexpr double kA = 0.147;
  const Val x = probability * 2 - 1;
  const Val logarithm = log((1 - x) * (1 + x));
  const Val middle = 2 / (std::numbers::pi * kA) + logarithm * 0.5;
  const Val magnitude = sqrt(maximum(sqrt(middle * middle - logarithm / kA) - middle, 0)) * std::numbers::sqrt2;
  return select(less(x, 0), -magnitude, magnitude);
}

/// Scores of zero stay zero.
Val softmax_of_nonzero(Val scores) {
  const Val largest = reduce(op::reduce_max, scores, {-1});
  const Val counts = less(1e-7, abs(scores));
  const Val raised = select(counts, exp(scores - largest), 0);
  return select(counts, raised, scores * exp(-largest)) / reduce(op::reduce_sum, raised, {-1});
}

}  // namespace

Val feature_rows(Call& call, DType dtype) {
  if (call[0].rank() != 1 && call[0].rank() != 2) invalid("expected rows of features, found {}", call[0].type().text());
  return cast(with_rank(call[0], 2), dtype);
}

Val float_table(Call& call, std::string_view name, const Ints& shape) {
  const std::vector<double> values = call.reals(name);
  if (std::ssize(values) != element_count(shape))
    invalid("expected {} {}, found {}", to_text(shape), name, values.size());
  return call.builder.constant(Tensor::of_reals(DType::f32, shape, values));
}

Transform post_transform(Call& call) {
  const std::vector<std::string> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<Transform>(std::ranges::find(names, call.choice("post_transform", names)) - names.begin());
}

Val transformed(Val scores, Transform transform) {
  if (scores.dim(-1) == 1 && transform != Transform::none && transform != Transform::probit)
    unsupported("runtimes differ on whether this post_transform applies to one score; write it as a node of its own");
  switch (transform) {
    case Transform::softmax: return softmax(scores);
    case Transform::logistic: return sigmoid(scores);
    case Transform::softmax_zero: return softmax_of_nonzero(scores);
    case Transform::probit: return probit(scores);
    default: return scores;
  }
}

Val from_probability(Val score) {
  const auto pair = [&](double first, double second) {
    return score.builder().constant(Tensor::of_reals(score.dtype(), {2}, std::array{first, second}));
  };
  return score * pair(-1, 1) + pair(1, 0);
}

Val from_margin(Val score, Transform transform) {
  if (transform != Transform::none && transform != Transform::logistic)
    unsupported("with one score for two classes, post_transform must be NONE or LOGISTIC");
  return transformed(score * score.builder().constant(Tensor::of_reals(score.dtype(), {2}, std::array{-1.0, 1.0})),
                     transform);
}

Classes::Classes(Call& call, std::string_view integers_name)
    : numbers_(call.ints(integers_name)), texts_(call.texts("classlabels_strings")) {
  if (numbers_.empty() == texts_.empty()) invalid("expected either {} or classlabels_strings", integers_name);
}

Item Classes::labels(Val indices) const {
  if (!texts_.empty()) return {indices, OutputLabels{texts_}};
  if (numbers_ == axis_range(0, count())) return indices;
  return gather(indices.builder().constant(Tensor::of_integers(DType::i64, {count()}, numbers_)), indices, 0);
}

std::vector<std::string> Classes::texts() const {
  std::vector<std::string> all = texts_;
  for (const int64_t number : numbers_) all.push_back(std::to_string(number));
  return all;
}

}  // namespace ingot::onnx_import
