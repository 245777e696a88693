#pragma once

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

/// One line for each instruction, with its buffers, then one for each buffer of the arena, with its lifetime.
std::string listing(const Plan& plan);

}  // namespace ingot::cpu
