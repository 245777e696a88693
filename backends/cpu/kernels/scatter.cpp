#include "backends/cpu/kernels/scatter.h"

#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/kernels/gather.h"

namespace ingot::cpu::INGOT_ISA {

void scatter(const ScatterParams<int64_t>& p, Operands at, Work& work) {
  const int64_t row_bytes = p.length * element_bytes(p.dtype);
  for (int64_t item; work.next(item);) {
    const int64_t share = ceil_div(p.extent, work.parts);
    for (int64_t k = 0; k < p.count; ++k) {
      int64_t index = as<int64_t>(at[1])[k];
      if (!resolve_index(index, p.extent, work)) return;
      if (index < item * share || index >= (item + 1) * share) continue;
      char* row = at[0] + index * row_bytes;
      const char* update = at[2] + k * row_bytes;
      if (p.joins == 0) {
        __builtin_memmove(row, update, row_bytes);
        continue;
      }
      with_lane(p.dtype, [&]<class T>(T) INGOT_LAMBDA {
        with_fold(p.opcode, [&](auto fold) INGOT_LAMBDA {
          for (int64_t i = 0; i < p.length; i += kWidth) {
            const int64_t count = p.length - i;
            store(as<T>(row) + i,
                  compute<decltype(fold)::value, T>(load(as<T>(row) + i, count), load(as<T>(update) + i, count)),
                  count);
          }
        });
      });
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA
