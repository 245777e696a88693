// Finds the first node at which a target leaves the reference evaluator.
#pragma once

#include "core/workbench/compare.h"
#include "core/workbench/trial.h"

namespace ingot::workbench {

struct FaultyLayer {
  /// The source node, as messages name it, and how its value differs.
  std::string node, difference;
  /// The pass that changes its value. Empty if none does, and so the target's lowering or kernels do.
  std::string pass = {};
  /// The pass's rules, each of which avoids the fault if it is switched off.
  Strings rules = {};
};

/// The reference evaluates `module` as it is. Nothing if every node agrees.
std::optional<FaultyLayer> find_faulty_layer(const Trial& trial, const Module& module, const Tensors& inputs,
                                             const Tolerance& tolerance);

std::string explanation(const FaultyLayer& layer, const std::string& target);

}  // namespace ingot::workbench
