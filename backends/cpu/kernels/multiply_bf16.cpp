#include "backends/cpu/kernels/multiply_bf16.h"

#include "backends/cpu/kernels/multiply_tiles.h"

namespace ingot::cpu::INGOT_ISA {

void multiply_bf16(const Block& block) {
  if (has_bf16()) return multiply_tiles<Bf16Product<kMayHaveBf16Dot>>(block);
  multiply_tiles<Bf16Product<false>>(block);
}

}  // namespace ingot::cpu::INGOT_ISA
