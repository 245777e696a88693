#pragma once

#include "backends/cpu/kernels/multiply.h"

namespace ingot::cpu::INGOT_ISA {

/// For bf16. It has a file of its own, which native code builds only for a model that needs it.
void multiply_bf16(const Block& block);

inline constexpr bool kMayHaveBf16Dot = kWidth == 16;

/// A lane of an operand holds two bf16.
template <bool HasInstruction>
struct Bf16Product {
  using Lane = float;
  static constexpr auto kAnyBlock = multiply_bf16;
  INGOT_INLINE static bool is_available() { return has_bf16() == HasInstruction; }
  static constexpr int kRows = HasInstruction ? 6 : kWidth == 4 && !kIsNeon ? 2 : 4;
  INGOT_INLINE static Floats add(Floats sum, Floats a, Floats b) {
#ifdef INGOT_AVX512
    if constexpr (HasInstruction) {
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
      return sum;
    }
#endif
    sum = multiply_add(Floats(Bits(a) & 0xFFFF0000), Floats(Bits(b) & 0xFFFF0000), sum);
    return multiply_add(Floats(Bits(a) << 16), Floats(Bits(b) << 16), sum);
  }
};

}  // namespace ingot::cpu::INGOT_ISA
