#include "backends/cpu/kernels/multiply_bytes.h"

#include "backends/cpu/kernels/multiply_tiles.h"

namespace ingot::cpu::INGOT_ISA {
namespace {

#if defined(INGOT_NEON) && defined(__linux__)
/// HWCAP2_I8MM, which older C libraries lack.
constexpr unsigned long kHasI8mm = 1 << 13;

/// Arm's i8mm extension multiplies unsigned by signed bytes as they are.
struct MixedSignProduct {
  using Lane = int32_t;
  static constexpr int kRows = 5;
  INGOT_INLINE static Int32s add(Int32s sum, Int32s a, Int32s b) {
    asm(".arch armv8.2-a+dotprod+i8mm\nusdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
  }
};
#endif

}  // namespace

void multiply_bytes(const Block& block) {
#if defined(INGOT_NEON) && defined(__linux__)
  if ((getauxval(AT_HWCAP2) & kHasI8mm) != 0) return multiply_tiles<MixedSignProduct>(block);
#endif
  if (has_dot()) return multiply_tiles<ByteProduct<kMayHaveDot>>(block);
  multiply_tiles<ByteProduct<false>>(block);
}

}  // namespace ingot::cpu::INGOT_ISA
