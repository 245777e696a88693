// The reference evaluator: plain loops in double precision, sharing no code with the CPU kernels.
#pragma once

#include <span>
#include <vector>

#include "core/ir/module.h"

namespace ingot {

std::vector<Tensor> evaluate(const Module& module, std::span<const Tensor> inputs);

}  // namespace ingot
