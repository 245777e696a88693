// Rounds floats that are already clamped, and stores them as u8.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

INGOT_INLINE Int32s nearest_integers(Floats x) {
#if INGOT_WIDTH == 16
  asm("vcvtps2dq %{rn-sae%}, %0, %0" : "+v"(x));
  return Int32s(x);
#else
  return convert<int32_t, float>(rounded<Rounding::nearest_even>(x));
#endif
}

/// The last vector has `count` lanes.
template <int Vectors>
INGOT_INLINE void store_requantized(uint8_t* to, const Floats (&x)[Vectors], int32_t zero_point, int64_t count) {
#if INGOT_WIDTH == 16
  if constexpr (Vectors > 1) {
    // Packing several vectors together takes half the instructions. It works within each 128 bits.
    using Halves = Vector<int16_t, 32>;
    const auto packed = [&](int first) INGOT_LAMBDA {
      Halves both;
      asm("vpackssdw %2, %1, %0"
          : "=v"(both)
          : "v"(nearest_integers(x[first])), "v"(nearest_integers(x[min(first + 1, Vectors - 1)])));
      return both + static_cast<int16_t>(zero_point);
    };
    const Halves low = packed(0);
    Int32s bytes;
    asm("vpackuswb %2, %1, %0" : "=v"(bytes) : "v"(low), "v"(Vectors > 2 ? packed(Vectors > 2 ? 2 : 0) : low));
    bytes = __builtin_shufflevector(bytes, bytes, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const uint64_t mask = ~uint64_t{0} >> (64 - (Vectors - 1) * kWidth - min(count, kWidth));
    asm volatile("vmovdqu8 %0, (%1)%{%2%}" : : "v"(bytes), "r"(to), "Yk"(mask) : "memory");
    return;
  }
#endif
  INGOT_UNROLL for (int v = 0; v < Vectors; ++v) {
    store(to + v * kWidth, convert<uint8_t, int32_t>(Int32s(Bits(nearest_integers(x[v])) + zero_point)),
          v == Vectors - 1 ? count : kWidth);
  }
}

}  // namespace ingot::cpu::INGOT_ISA
