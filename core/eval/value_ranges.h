// Interval analysis: bounds on the elements of a value that hold for every input.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "core/ir/module.h"
#include "core/support/range.h"

namespace ingot {

/// Every value of the type. For floats that includes the infinities.
Range range_of(DType dtype);
/// The range of the elements that are not NaN.
Range range_of(const Tensor& tensor);

/// The bounds say nothing about NaN, and take no account of a float's rounding.
class ValueRanges {
 public:
  /// Gives the range of a value that the caller knows or assumes. The analysis does not look behind such a value.
  using Known = std::function<std::optional<Range>(const Value*)>;

  explicit ValueRanges(std::function<BindingPtr(const Value*)> binding_of, Known known = nullptr)
      : binding_of_(std::move(binding_of)), known_(std::move(known)) {}

  Range at(const Value* value);

 private:
  [[nodiscard]] Range of_result(const Node& node) const;

  std::function<BindingPtr(const Value*)> binding_of_;
  Known known_;
  std::unordered_map<const Value*, Range> ranges_;
};

/// The operands whose ranges decide that of the node's result.
std::span<const Value* const> bounding_operands(const Node& node);

}  // namespace ingot
