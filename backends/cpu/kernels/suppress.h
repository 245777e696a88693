#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

struct Box {
  float top, left, bottom, right;

  [[nodiscard]] INGOT_INLINE float area() const { return (bottom - top) * (right - left); }
  [[nodiscard]] INGOT_INLINE float overlap(const Box& other) const {
    const float height = (bottom < other.bottom ? bottom : other.bottom) - (top > other.top ? top : other.top);
    const float width = (right < other.right ? right : other.right) - (left > other.left ? left : other.left);
    return height > 0 && width > 0 ? height * width / (area() + other.area() - height * width) : 0;
  }
};

INGOT_INLINE void suppress(const SuppressParams<int64_t>& p, Operands at, Work& work) {
  const float threshold = *as<float>(at[3]);
  const int64_t limit = *as<int64_t>(at[4]);
  auto* kept = as<const Box*>(work.scratch);
  for (int64_t group; work.next(group);) {
    int64_t count = 0;
    for (int64_t i = group * p.boxes; i < (group + 1) * p.boxes; ++i) {
      const Box* box = as<Box>(at[1]) + i;
      bool stays = at[2][i] != 0 && count < limit;
      for (int64_t k = 0; stays && k < count; ++k) stays = !(kept[k]->overlap(*box) > threshold);
      if (stays) kept[count++] = box;
      at[0][i] = static_cast<char>(stays);
    }
  }
}

}  // namespace ingot::cpu::INGOT_ISA
