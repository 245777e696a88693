#include "backends/cpu/kernels/reduce.h"

#include "backends/cpu/kernels/reduce_floats.h"
#include "backends/cpu/kernels/reduce_rows.h"

namespace ingot::cpu::INGOT_ISA {

void reduce(const ReduceParams<int64_t>& p, Operands at, Work& work) {
  with_lane(p.dtype, [&]<class T>(T) INGOT_LAMBDA {
    if constexpr (std::is_same_v<T, float>) {
      reduce_floats(p, at, work);
    } else {
      with_fold(p.opcode, [&](auto fold) INGOT_LAMBDA { reduce_with<decltype(fold)::value, T>(p, at, work); });
    }
  });
}

}  // namespace ingot::cpu::INGOT_ISA
