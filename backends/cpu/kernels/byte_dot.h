// Sums of four products of unsigned by signed bytes, in each lane.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

#ifdef INGOT_AVX512
inline constexpr bool kMayHaveVnni = true;
INGOT_INLINE bool has_vnni() { return __builtin_cpu_supports("avx512vnni"); }
#else
inline constexpr bool kMayHaveVnni = false;
INGOT_INLINE bool has_vnni() { return false; }
#endif

using Shorts = Vector<int16_t, 2 * kWidth>;
using UnsignedShorts = Vector<uint16_t, 2 * kWidth>;

INGOT_INLINE Bits pair_sums(Shorts a, Shorts b) {
#if INGOT_WIDTH > 4
  asm("vpmaddwd %1, %0, %0" : "+v"(a) : "v"(b));
  return Bits(a);
#else
  const auto products = Int32s(a * b);  // each fits 16 bits
  return Bits((Int32s(Bits(products) << 16) >> 16) + (products >> 16));
#endif
}

/// Without `Wide`, no unsigned byte passes 127. The instruction that multiplies bytes saturates on larger ones,
/// so those are widened first.
template <bool Vnni, bool Wide>
INGOT_INLINE Int32s add_dots(Int32s sums, Bits unsigned_bytes, Int32s signed_bytes) {
  if constexpr (Vnni) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
    return sums;
  } else if constexpr (!Wide && kWidth > 4) {
    Shorts pairs;
    asm("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(unsigned_bytes), "v"(signed_bytes));
    return Int32s(Bits(sums) + pair_sums(pairs, Shorts{} + 1));
  } else {
    const Bits even = pair_sums(Shorts(unsigned_bytes) & 0xFF, Shorts(UnsignedShorts(signed_bytes) << 8) >> 8);
    return Int32s(Bits(sums) + even +
                  pair_sums(Shorts(UnsignedShorts(unsigned_bytes) >> 8), Shorts(signed_bytes) >> 8));
  }
}

}  // namespace ingot::cpu::INGOT_ISA
