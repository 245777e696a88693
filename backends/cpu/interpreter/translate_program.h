#pragma once

#include <span>
#include <vector>

#include "backends/cpu/interpreter/register_program.h"

namespace ingot::cpu {

/// The steps are verified. The result points into `actions`.
RegisterProgram translate_program(std::span<const Step> steps, std::vector<RegisterAction>& actions);

}  // namespace ingot::cpu
