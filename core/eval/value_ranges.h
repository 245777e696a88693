// Interval analysis: bounds on the elements of a value that hold for every input.
#pragma once

#include <span>
#include <unordered_map>

#include "core/ir/module.h"
#include "core/support/range.h"

namespace ingot {

/// All that the type can hold. For floats that includes the infinities.
Range range_of(DType dtype);
/// Of the elements that are not NaN.
Range range_of(const Tensor& tensor);

/// The bounds say nothing about NaN, and take no account of a float's rounding.
class ValueRanges {
 public:
  explicit ValueRanges(std::function<BindingPtr(const Value*)> binding_of) : binding_of_(std::move(binding_of)) {}

  /// For an input, before anything that depends on it is asked for.
  void assume(const Value* value, Range range) { ranges_[value] = range; }
  Range at(const Value* value);

 private:
  [[nodiscard]] Range of_result(const Node& node) const;

  std::function<BindingPtr(const Value*)> binding_of_;
  std::unordered_map<const Value*, Range> ranges_;
};

/// The operands whose ranges decide that of the node's result.
std::span<const Value* const> bounding_operands(const Node& node);

}  // namespace ingot
