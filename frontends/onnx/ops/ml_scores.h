// What the models of `ai.onnx.ml` share. Where the specification is silent, they follow ONNX Runtime, which is what
// converters are tested against.
#pragma once

#include "frontends/onnx/call.h"

namespace ingot::onnx_import {

/// Input 0 as [rows, features]. A vector is one row.
Val feature_rows(Call& call, DType dtype = DType::f32);
/// An attribute of floats, as a constant of this shape.
Val float_table(Call& call, std::string_view name, const Ints& shape);

/// In the order of TreeEnsemble's numbers for them.
enum class Transform { none, softmax, logistic, softmax_zero, probit };
Transform post_transform(Call& call);
Val transformed(Val scores, Transform transform);

/// The two classes' columns, from the second's alone: its probability, or a margin around 0.
Val from_probability(Val score);
Val from_margin(Val score, Transform transform);

/// The class labels of a classifier, whose integer attribute has this name.
class Classes {
 public:
  Classes(Call& call, std::string_view integers_name);

  [[nodiscard]] int64_t count() const { return static_cast<int64_t>(std::max(numbers_.size(), texts_.size())); }
  /// The label of each of these i64 indices.
  [[nodiscard]] Item labels(Val indices) const;
  /// The label of each row's first largest score.
  [[nodiscard]] Item best(Val scores) const { return labels(flatten(top_k(scores, 1, true))); }
  /// The second label where a bool is true, else the first.
  [[nodiscard]] Item second_if(Val is_second) const { return labels(cast(flatten(is_second), DType::i64)); }
  [[nodiscard]] std::vector<std::string> texts() const;

 private:
  Ints numbers_;
  std::vector<std::string> texts_;
};

}  // namespace ingot::onnx_import
