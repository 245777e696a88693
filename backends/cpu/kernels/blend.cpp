#include "backends/cpu/kernels/blend.h"

#include "backends/cpu/kernels/gather.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

template <int Taps>
void blend_taps(const BlendParams<int64_t> p, Operands at, Work& work) {
  const int64_t blocks = ceil_div(p.count, p.block);
  for (int64_t item; work.next(item);) {
    const float* table = as<float>(at[1]) + item / blocks * p.extent * p.inner;
    for (int64_t k = item % blocks * p.block, end = min(k + p.block, p.count); k < end; ++k) {
      const float* rows[Taps];
      float weights[Taps];
      INGOT_UNROLL for (int tap = 0; tap < Taps; ++tap) {
        int64_t index = as<int64_t>(at[2])[tap * p.count + k];
        if (!resolve_index(index, p.extent, work)) return;
        rows[tap] = table + index * p.inner;
        weights[tap] = as<float>(at[3])[tap * p.count + k];
      }
      const auto weighted_sum = [&](auto read) INGOT_LAMBDA {
        auto sum = read(rows[0]) * weights[0];
        INGOT_UNROLL for (int tap = 1; tap < Taps; ++tap) sum += read(rows[tap]) * weights[tap];
        return sum;
      };
      float* result = as<float>(at[0]) + (item / blocks * p.count + k) * p.inner;
      if (p.inner == 1) {
        *result = weighted_sum([](const float* row) INGOT_LAMBDA { return *row; });
        continue;
      }
      for_each_vector(p.inner, [&](int64_t i, int64_t count) INGOT_LAMBDA {
        store(result + i, weighted_sum([&](const float* row) INGOT_LAMBDA { return load(row + i, count); }), count);
      });
    }
  }
}

}  // namespace

void blend(const BlendParams<int64_t>& p, Operands at, Work& work) {
  static_assert(kBlendTaps == 4);
  if (p.taps == 1) return blend_taps<1>(p, at, work);
  if (p.taps == 2) return blend_taps<2>(p, at, work);
  p.taps == 3 ? blend_taps<3>(p, at, work) : blend_taps<4>(p, at, work);
}

}  // namespace ingot::cpu::INGOT_ISA
