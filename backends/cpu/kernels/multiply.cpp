#include "backends/cpu/kernels/multiply.h"

#include "backends/cpu/kernels/multiply_tiles.h"

namespace ingot::cpu::INGOT_ISA {

void multiply(const Block& block) { multiply_tiles<FloatProduct>(block); }

}  // namespace ingot::cpu::INGOT_ISA
