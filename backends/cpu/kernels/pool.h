#pragma once

#include "backends/cpu/kernels/elementwise.h"

namespace ingot::cpu::INGOT_ISA {

/// The taps of a window that fall inside the image.
struct TapRange {
  int64_t begin, end;
  INGOT_INLINE TapRange(int64_t start, int64_t taps, int64_t dilation, int64_t extent)
      : begin(start < 0 ? ceil_div(-start, dilation) : 0),
        end(max(begin, min(taps, ceil_div(extent - start, dilation)))) {}
};

template <class In, class T, class Join>
INGOT_INLINE void pool_rows(const PoolParams<int64_t>& p, Operands at, Work& work, T initial, Join join) {
  const int64_t stride = p.channels + p.pixel_gap;
  for (int64_t item; work.next(item);) {
    const In* image = as<In>(at[1]) + item / p.out_height * p.in_height * p.in_width * stride;
    const int64_t top = item % p.out_height * p.stride_y - p.pad_top;
    const TapRange down(top, p.kernel_height, p.dilation_y, p.in_height);
    for (int64_t x = 0; x < p.out_width; ++x) {
      const int64_t left = x * p.stride_x - p.pad_left;
      const TapRange across(left, p.kernel_width, p.dilation_x, p.in_width);
      T* result = as<T>(at[0]) + (item * p.out_width + x) * p.channels;
      for_each_vector(p.channels, [&](int64_t channel, int64_t count) INGOT_LAMBDA {
        Pack<T> total = splat(initial);
        for (int64_t ky = down.begin; ky < down.end; ++ky) {
          const In* line = image + (top + ky * p.dilation_y) * p.in_width * stride + channel;
          for (int64_t kx = across.begin; kx < across.end; ++kx)
            total = join(total, convert<T, In>(load(line + (left + kx * p.dilation_x) * stride, count)));
        }
        if constexpr (sizeof(T) == 4) {
          if (p.average != 0) total /= static_cast<float>((down.end - down.begin) * (across.end - across.begin));
        }
        store(result + channel, total, count);
      });
    }
  }
}

INGOT_INLINE void pool(const PoolParams<int64_t>& p, Operands at, Work& work) {
  const auto add = [](Floats a, Floats b) INGOT_LAMBDA { return a + b; };
  if (p.average != 0) {
    p.element_size == 1 ? pool_rows<uint8_t>(p, at, work, 0.0F, add) : pool_rows<float>(p, at, work, 0.0F, add);
  } else if (p.element_size == 1) {
    pool_rows<uint8_t>(p, at, work, uint8_t{0}, [](auto a, auto b) INGOT_LAMBDA { return a > b ? a : b; });
  } else {
    pool_rows<float>(p, at, work, -kInfinity,
                     [](Floats a, Floats b) INGOT_LAMBDA { return compute<Opcode::max, float>(a, b); });
  }
}

}  // namespace ingot::cpu::INGOT_ISA
