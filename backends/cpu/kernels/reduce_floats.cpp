#include "backends/cpu/kernels/reduce_floats.h"

#include "backends/cpu/kernels/reduce_rows.h"

namespace ingot::cpu::INGOT_ISA {

void reduce_floats(const ReduceParams<int64_t>& p, Operands at, Work& work) {
  if (p.squares != 0) return reduce_with<Opcode::add, float, true>(p, at, work);
  with_fold(p.opcode, [&](auto fold) INGOT_LAMBDA { reduce_with<decltype(fold)::value, float>(p, at, work); });
}

}  // namespace ingot::cpu::INGOT_ISA
