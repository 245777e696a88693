// Searches for input sizes that pass a plan's guards, without running any kernel.
#pragma once

#include "backends/cpu/plan/plan.h"
#include "core/compiler/program.h"

namespace ingot::cpu {

/// As Program::valid_sizes().
std::vector<compiler::SizeChoice> find_valid_sizes(const Plan& plan, const compiler::SizeChoice& wished,
                                                   const compiler::SizeChoice& fixed);

}  // namespace ingot::cpu
