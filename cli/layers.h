#pragma once

#include "cli/compare.h"
#include "cli/trial.h"

namespace ingot::cli {

/// Names the first source node whose value on the target differs from the reference evaluator's on `module` as it is,
/// and the pass and rule that cause that. Empty if every node agrees.
std::string find_faulty_layer(const BuildFlags& flags, const Module& module, const Tensors& inputs,
                              const Tolerance& tolerance);

}  // namespace ingot::cli
