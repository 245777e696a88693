#pragma once

#include <functional>
#include <optional>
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

/// Collects the size constraints of shape inference. One that is provably true is dropped, one that is provably false
/// throws, and any other becomes a guard.
class Constraints {
 public:
  /// Requires a = b, and returns the simpler of the two.
  Dim equal(const Dim& a, const Dim& b, std::string_view what);
  /// Requires that `size` is 1 or `target`.
  void broadcastable(const Dim& size, const Dim& target);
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
  structure,  // constants and ops with regions, which the evaluator handles itself
  effect,     // no result: checks or sets sizes, and is never removed as dead
};

/// The definition of an op. A primitive op has `evaluate`; a composite op has `decompose`, which builds it from others.
struct OpDef {
  std::string_view name;
  OpKind kind = OpKind::compute;
  size_t min_inputs = 1;
  size_t max_inputs = min_inputs;
  std::vector<std::string_view> attributes = {};
  std::function<std::vector<Type>(const Node&, Constraints&)> infer;
  std::function<Tensor(const Evaluation&)> evaluate = {};
  std::function<Val(const Node&, const std::vector<Val>&)> decompose = {};
  /// For ops that appear in shape computations: one result element as a symbolic size, from the operands' elements.
  std::function<std::optional<Dim>(const Node&, const Shape&)> on_dims = {};
  /// For a movement op: the position of the operand that holds indices instead of data, if there is one.
  std::optional<size_t> index_operand = {};
  /// If false, the Builder never folds the op, even on small constants.
  bool folds_when_built = true;
  /// For ops that can take far longer than their tensors' sizes suggest: whether to leave this node to run time.
  bool (*is_too_slow_to_fold)(const Node&) = nullptr;
  /// For ops with results: whether this node must stay even if nothing reads them.
  bool (*has_effect)(const Node&) = nullptr;
};

inline constexpr size_t kAnyCount = SIZE_MAX;

/// Refuses a rank or a number of elements that is too large.
void check_limits(const Type& type);

/// Checks operand count and attribute names, then infers the result types.
std::vector<Type> infer_types(const Node& node, Constraints& constraints);

}  // namespace ingot
