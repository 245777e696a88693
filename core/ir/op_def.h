#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.h"

namespace ingot {

class Val;

/// A fact about sizes that could not be proved, to be checked at run time: `slack` ≥ 0.
struct Guard {
  Dim slack;
  std::string message;
};

/// What shape inference may ask for. A requirement that cannot hold is an error at once.
class Constraints {
 public:
  /// Returns the simpler of the two.
  Dim equal(const Dim& a, const Dim& b, std::string_view what);
  void at_most(const Dim& a, const Dim& b, std::string_view what);
  void not_negative(const Shape& sizes);
  [[nodiscard]] const std::vector<Guard>& guards() const { return guards_; }

 private:
  std::vector<Guard> guards_;
};

/// One node's concrete operands, for the reference evaluator.
struct Evaluation {
  const Node& node;
  std::span<const Tensor> inputs;
  std::function<int64_t(const Dim&)> size;

  [[nodiscard]] Ints sizes(const Shape& shape) const;
  [[nodiscard]] Ints output_shape() const { return sizes(node.type().shape); }
  [[nodiscard]] Tensor zeroed_output() const { return {node.type().dtype, output_shape()}; }
};

enum class OpKind {
  elementwise,  // operands have one rank, and broadcast along axes of size 1
  movement,     // every result element is an element of an operand
  compute,
  structure,  // constants and regions, which the evaluator itself interprets
  effect,     // no result: checks or sets sizes, and is never dead
};

/// Everything about one op. A primitive has `evaluate`; a composite has `decompose`.
struct OpDef {
  std::string_view name;
  OpKind kind = OpKind::compute;
  size_t min_inputs = 1;
  size_t max_inputs = min_inputs;
  std::vector<std::string_view> attributes = {};
  std::function<std::vector<Type>(const Node&, Constraints&)> infer;
  std::function<Tensor(const Evaluation&)> evaluate = {};
  std::function<Val(const Node&, const std::vector<Val>&)> decompose = {};
  /// The same arithmetic on symbolic integers, for ops that appear in shape computations.
  std::function<std::optional<Dim>(const Shape&)> on_dims = {};
};

inline constexpr size_t kAnyCount = SIZE_MAX;

/// Refuses a rank or a number of elements that is too large.
void check_limits(const Type& type);

/// Checks operand count and attribute names, then infers the result types.
std::vector<Type> infer_types(const Node& node, Constraints& constraints);

}  // namespace ingot
