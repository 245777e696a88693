#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

void blend(const BlendParams<int64_t>& p, Operands at, Work& work);

}  // namespace ingot::cpu::INGOT_ISA
