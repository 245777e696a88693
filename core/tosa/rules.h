// The checks of one operator. Each throws Broken at the first rule that does not hold.
#pragma once

#include "core/support/fail.h"
#include "core/tosa/validate.h"

namespace ingot::tosa {

struct Broken : Error {
  Broken(RuleClass broken, const std::string& message) : Error(Status::bug, message), rule(broken) {}
  RuleClass rule;
};

template <class... Args>
void require(bool holds, RuleClass rule, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw Broken(rule, fmt::format(format, std::forward<Args>(args)...));
}

/// An operator with its block.
struct Site {
  const Block& block;
  const Operator& node;

  [[nodiscard]] const Slot& in(size_t index) const { return block.slots[node.inputs[index]]; }
  [[nodiscard]] const Slot& out() const { return block.slots[node.outputs[0]]; }
  /// The elements of an operand, or none if it is computed.
  [[nodiscard]] Ints known(size_t index) const {
    const std::optional<Tensor>& data = in(index).data;
    return data ? data->integers() : Ints();
  }
};

/// Checks the number, types and ranks of operands. Returns the features that permit them; any one is enough.
Features check_signature(const Site& site);
/// Also checks the attributes and constant operands that the shape depends on.
Ints result_shape(const Site& site);
void check_ethos(const Site& site, const Device& device);

}  // namespace ingot::tosa
