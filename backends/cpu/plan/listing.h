#pragma once

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

/// The arithmetic of an instruction's elementwise program.
std::vector<std::string> program_ops(const Instruction& instruction);

/// One line for each instruction, with its buffers, then one for each buffer of the arena, with its lifetime.
std::string listing(const Plan& plan);

}  // namespace ingot::cpu
