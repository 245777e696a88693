#include "backends/cpu/kernels/top_k.h"

#include <algorithm>

#include "backends/cpu/kernels/elementwise.h"

namespace ingot::cpu::INGOT_ISA {

void top_k(const TopKParams<int64_t>& p, Operands at, Work& work) {
  auto* order = as<int64_t>(work.scratch);
  const int64_t k = min(p.k, p.length);
  with_lane(p.dtype, [&]<class T>(T) INGOT_LAMBDA {
    for (int64_t item; work.next(item);) {
      const T* row = as<T>(at[1]) + item * p.length;
      const auto below = [row](int64_t a, int64_t b) {
        return row[a] < row[b] || (row[b] != row[b] && row[a] == row[a]);
      };
      const auto better = [&](int64_t a, int64_t b) {
        if (below(a, b)) return p.largest == 0;
        return below(b, a) ? p.largest != 0 : a < b;
      };
      for (int64_t i = 0; i < p.length; ++i) order[i] = i;
      std::partial_sort(order, order + k, order + p.length, better);
      __builtin_memcpy(at[0] + item * p.k * 8, order, k * 8);
    }
  });
}

}  // namespace ingot::cpu::INGOT_ISA
