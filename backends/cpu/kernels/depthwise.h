#pragma once

#include "backends/cpu/kernels/any_program.h"

namespace ingot::cpu::INGOT_ISA {

void depthwise_with(const DepthwiseParams<int64_t>& p, Operands at, Work& work, AnyProgram program);

template <class Program>
INGOT_INLINE void depthwise(const DepthwiseParams<int64_t>& p, Operands at, Work& work, const Program& program) {
  depthwise_with(p, at, work, any_program(program));
}

}  // namespace ingot::cpu::INGOT_ISA
