// Linear models and support vector machines.
#include <algorithm>
#include <numeric>

#include "frontends/onnx/loops.h"
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/ops/ml_scores.h"

namespace ingot::onnx_import {
namespace {

/// An attribute of floats as this many rows.
Val rows_of(Call& c, std::string_view name, int64_t count) {
  if (count < 1) invalid("expected at least one row of {}", name);
  return float_table(c, name, {count, std::ssize(c.reals(name)) / count});
}

Val linear_scores(Call& c, int64_t targets) {
  const Val scores = matmul(feature_rows(c), transpose(rows_of(c, "coefficients", targets), {1, 0}));
  return c.reals("intercepts").empty() ? scores : scores + float_table(c, "intercepts", {targets});
}

Items linear_classifier(Call& c) {
  const Classes classes(c, "classlabels_ints");
  const Transform transform = post_transform(c);
  c.attribute("multi_class");
  const bool has_one_score = classes.count() == 2 && c.reals("intercepts").size() == 1;
  const Val scores = linear_scores(c, has_one_score ? 1 : classes.count());
  if (classes.count() == 1) unsupported("it has only one class");
  if (!has_one_score) return {classes.best(scores), transformed(scores, transform)};
  if (transform != Transform::none) unsupported("with one score for two classes, post_transform must be NONE");
  return {classes.second_if(less(0, scores)), from_probability(scores)};
}

Val linear_regressor(Call& c) { return transformed(linear_scores(c, c.integer("targets", 1)), post_transform(c)); }

/// The kernel function of each row and each support vector, times `weights`, which has a row for each vector.
Val weighted_kernels(Call& c, Val weights) {
  const std::string kind = c.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<double> parameters = c.reals("kernel_params");
  parameters.resize(3);
  const auto [gamma, offset, degree] = std::array{parameters[0], parameters[1], parameters[2]};
  const Val x = feature_rows(c);
  const Val vectors = transpose(rows_of(c, "support_vectors", weights.dim(0).value()), {1, 0});
  // The vectors add up to one plane. That is done in f64, as their terms may be large and cancel.
  if (kind == "LINEAR")
    return matmul(x, cast(matmul(cast(vectors, DType::f64), cast(weights, DType::f64)), DType::f32));
  if (kind == "POLY") return matmul(apply(op::pow, matmul(x, vectors) * gamma + offset, degree), weights);
  if (kind == "SIGMOID") return matmul(tanh(matmul(x, vectors) * gamma + offset), weights);
  // As differences, row by row. Expanded into a matrix product, the distance between large features would cancel.
  c.builder.require_equal(x.dim(1), vectors.dim(0), "the numbers of features in the input and in the model");
  const Val distances = repeat(c.builder, x.dim(0), {}, [&](Val row, const Vals&) {
    const Val difference = vectors - unsqueeze(gather(x, row, 0), 1);
    return Vals{flatten(reduce(op::reduce_sum, difference * difference, {0}))};
  })[0];
  return matmul(exp(distances * -gamma), weights);
}

Val svm_regressor(Call& c) {
  if (post_transform(c) != Transform::none) unsupported("post_transform must be NONE");
  const int64_t vector_count = c.integer("n_supports", 0);
  for (const char* name : {"kernel_type", "kernel_params", "support_vectors"}) c.attribute(name);
  const Val sums = vector_count > 0 ? weighted_kernels(c, float_table(c, "coefficients", {vector_count, 1}))
                                    : matmul(feature_rows(c), transpose(rows_of(c, "coefficients", 1), {1, 0}));
  const Val scores = sums + float_table(c, "rho", {1});
  return c.flag("one_class") ? select(less(0, scores), c.builder.scalar(DType::f32, 1), -1) : scores;
}

/// An SVM classifier has a decision for each pair of classes, in this order.
struct ClassPairs {
  int64_t classes;
  std::vector<std::pair<int64_t, int64_t>> pairs;

  explicit ClassPairs(int64_t count) : classes(count) {
    constexpr int64_t kMaxClasses = 512;
    if (count < 2 || count > kMaxClasses) unsupported("it has {} classes, and may have 2 to {}", count, kMaxClasses);
    for (int64_t first = 0; first < count; ++first) {
      for (int64_t second = first + 1; second < count; ++second) pairs.emplace_back(first, second);
    }
  }

  /// [rows, classes, classes], with each pair's value above the diagonal, and 1 minus it below.
  [[nodiscard]] Val as_matrix(Val values) const {
    const int64_t count = std::ssize(pairs);
    Ints places(classes * classes, 2 * count);
    for (int64_t index = 0; index < count; ++index) {
      places[pairs[index].first * classes + pairs[index].second] = index;
      places[pairs[index].second * classes + pairs[index].first] = count + index;
    }
    const Val all = pad_axis(concat({values, 1 - values}, 1), 1, 0, 1);
    return gather(all, values.builder().constant(Tensor::of_integers(DType::i64, {classes, classes}, places)), 1);
  }
};

/// [vectors, pairs]. libsvm stores, for each vector, a coefficient against each class but its own.
Tensor pair_weights(Call& c, const ClassPairs& pairs, const Ints& starts) {
  const std::vector<double> coefficients = c.reals("coefficients");
  const int64_t vectors = starts.back();
  if (std::ssize(coefficients) != (pairs.classes - 1) * vectors)
    invalid("expected {} coefficients, found {}", (pairs.classes - 1) * vectors, coefficients.size());
  Tensor weights(DType::f32, {vectors, std::ssize(pairs.pairs)});
  for (int64_t index = 0; index < std::ssize(pairs.pairs); ++index) {
    const auto [first, second] = pairs.pairs[index];
    for (const auto& [own, row] : {std::pair(first, second - 1), std::pair(second, first)}) {
      for (int64_t vector = starts[own]; vector < starts[own + 1]; ++vector)
        weights.set_real(vector * weights.shape()[1] + index, coefficients[row * vectors + vector]);
    }
  }
  return weights;
}

/// Class probabilities from those of pairs, by the second method of Wu, Lin and Weng (2004), which libsvm iterates
/// until each row has converged.
Val coupled_probabilities(Call& c, Val pairwise) {
  constexpr int64_t kMostSweeps = 100;
  Builder& builder = c.builder;
  const int64_t classes = pairwise.dim(1).value();
  const Val numbers = iota(builder, classes);
  const Val mirrored = transpose(pairwise, {0, 2, 1});
  const Val q = select(equal(unsqueeze(numbers, 1), numbers), reduce(op::reduce_sum, mirrored * mirrored, {2}),
                       -(pairwise * mirrored));
  const auto times_q = [&](Val p) { return squeeze(reduce(op::reduce_sum, q * unsqueeze(p, 1), {2}), 2); };
  const auto sweep = [&](Val, const Items& carried) {
    const Val p = carried[0].tensor;
    const Val qp = times_q(p);
    const Val pqp = reduce(op::reduce_sum, p * qp, {1});
    const Val is_open = less_equal(0.005 / static_cast<double>(classes), reduce(op::reduce_max, abs(qp - pqp), {1}));
    const Val next = repeat(builder, classes, {p, qp, pqp}, [&](Val index, const Vals& state) {
      const Val row = gather(q, index, 1);
      const Val diagonal = gather(row, unsqueeze(index, 0), 1);
      const Val own = gather(state[1], unsqueeze(index, 0), 1);
      const Val step = (state[2] - own) / diagonal;
      return Vals{(state[0] + select(equal(numbers, index), step, 0)) / (1 + step),
                  (state[1] + step * row) / (1 + step),
                  (state[2] + step * (step * diagonal + 2 * own)) / (1 + step) / (1 + step)};
    })[0];
    return Items{reshape(reduce(op::reduce_max, is_open, {0}), {}), select(is_open, next, p)};
  };
  const Val even = filled(builder, DType::f32, {pairwise.dim(0), classes}, 1 / static_cast<double>(classes));
  return import_loop(c, {kMostSweeps, builder.scalar(DType::boolean, 1), even, sweep})[0].tensor;
}

Items svm_classifier(Call& c) {
  const Classes classes(c, "classlabels_ints");
  const Transform transform = post_transform(c);
  const Ints counts = c.ints("vectors_per_class");
  const int64_t most = std::ssize(c.reals("support_vectors"));
  if (counts.empty()) unsupported("it has no support vectors; write a linear model as a LinearClassifier");
  if (std::ssize(counts) != classes.count() || std::ranges::min(counts) < 0 || std::ranges::max(counts) > most)
    invalid("vectors_per_class does not fit its classes and its vectors");
  Ints starts{0};
  std::partial_sum(counts.begin(), counts.end(), std::back_inserter(starts));
  const ClassPairs pairs(classes.count());
  const Ints each_pair{std::ssize(pairs.pairs)};
  const Val decisions =
      weighted_kernels(c, c.builder.constant(pair_weights(c, pairs, starts))) + float_table(c, "rho", each_pair);
  const Val wins = pairs.as_matrix(cast(less(0, decisions), DType::f32));
  const Item labels = classes.best(squeeze(reduce(op::reduce_sum, wins, {2}), 2));
  c.attribute("prob_b");
  if (!c.reals("prob_a").empty()) {
    const Val of_pairs =
        sigmoid(-(decisions * float_table(c, "prob_a", each_pair) + float_table(c, "prob_b", each_pair)));
    return {labels, transformed(coupled_probabilities(c, pairs.as_matrix(clamp(of_pairs, 1e-7, 1 - 1e-7))), transform)};
  }
  if (classes.count() > 2) return {labels, transformed(decisions, transform)};
  if (transform != Transform::none) unsupported("with one score for two classes, post_transform must be NONE");
  return {labels, from_margin(decisions, transform)};
}

}  // namespace

Operators ml_linear_operators() {
  return {
      {"LinearClassifier", linear_classifier},
      {"LinearRegressor", linear_regressor},
      {"SVMClassifier", svm_classifier, "with support vectors, and up to 512 classes"},
      {"SVMRegressor", svm_regressor, "no `post_transform`"},
  };
}

}  // namespace ingot::onnx_import
