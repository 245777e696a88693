#pragma once

#include "backends/cpu/plan/planner.h"

namespace ingot::cpu {

/// Matches fused nodes, each of which is the only reader of the one before it, and takes it as its first operand.
class NodeReader {
 public:
  NodeReader(const Planner& planner, const Value* value, Nodes nodes)
      : planner_(planner), value_(value), left_(nodes) {}

  [[nodiscard]] Nodes left() const { return left_; }
  [[nodiscard]] bool is_done() const { return left_.empty(); }
  /// The result of the last node that was taken.
  [[nodiscard]] const Value* value() const { return value_; }

  bool take(const OpDef& op, DType result);
  /// For an op on f32. Returns its second operand.
  std::optional<double> take_with_scalar(const OpDef& op);
  /// The same for a constant with a finite value for each column, or null.
  BindingPtr take_with_row(const OpDef& op);
  /// Takes what a quantize decomposes into after its division, and returns the zero point.
  std::optional<double> take_rounding_to_u8();

 private:
  [[nodiscard]] bool is_next(const OpDef& op) const;

  const Planner& planner_;
  const Value* value_;
  Nodes left_;
};

}  // namespace ingot::cpu
