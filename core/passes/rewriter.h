#pragma once

#include <vector>

#include "core/ops/ops.h"

namespace ingot {

/// A rewrite rule. `apply` returns a replacement for the value, or an empty Val if the rule does not match.
struct Rule {
  std::string_view name;
  std::function<Val(Val)> apply;
};
using Rules = std::vector<Rule>;

/// Applies the rules to every node, and to the nodes that they make, in one walk.
Module rewrite(const Module& module, const Rules& rules);

/// Emits a copy of the node that made `x`, with other operands.
inline Val with_operands(Val x, const Vals& operands) {
  return x.builder().emit(*x.node().op, operands, x.node().attributes);
}

inline bool is_kind(Val x, OpKind kind) { return x.value()->producer != nullptr && x.node().op->kind == kind; }

/// Whether every axis but the last has size 1.
inline bool is_row(Val x) { return x.rank() > 0 && product(x.shape(), 0, x.rank() - 1) == 1; }

/// The decomposition of the composite that made `x`.
inline Val decomposed(Val x) { return x.node().op->decompose(x.node(), x.operands()); }

}  // namespace ingot
