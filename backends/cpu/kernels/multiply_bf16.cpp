#include "backends/cpu/kernels/multiply_bf16.h"

#include "backends/cpu/kernels/multiply_tiles.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

/// A lane of an operand holds two bf16.
template <bool HasInstruction>
struct Bf16Product {
  using Lane = float;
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

}  // namespace

void multiply_bf16(const Block& block) {
#ifdef INGOT_AVX512
  if (__builtin_cpu_supports("avx512bf16")) return multiply_tiles<Bf16Product<true>>(block);
#endif
  multiply_tiles<Bf16Product<false>>(block);
}

}  // namespace ingot::cpu::INGOT_ISA
