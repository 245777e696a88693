#pragma once

#include "backends/cpu/kernels/multiply.h"

namespace ingot::cpu::INGOT_ISA {

/// For bf16. It has a file of its own, which native code builds only for a model that needs it.
void multiply_bf16(const Block& block);

}  // namespace ingot::cpu::INGOT_ISA
