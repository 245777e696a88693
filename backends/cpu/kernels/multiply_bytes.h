#pragma once

#include "backends/cpu/kernels/byte_dot.h"
#include "backends/cpu/kernels/multiply.h"

namespace ingot::cpu::INGOT_ISA {

/// For u8 × i8. It has a file of its own, which native code builds only for a model that needs it.
void multiply_bytes(const Block& block);

template <bool HasDot>
struct ByteProduct {
  using Lane = int32_t;
  static constexpr auto kAnyBlock = multiply_bytes;
  INGOT_INLINE static bool is_available() { return has_dot() == HasDot; }
  static constexpr int kRows = HasDot ? (kIsNeon ? 4 : 6) : kWidth == 4 ? 2 : 4;
  INGOT_INLINE static Int32s add(Int32s sum, Int32s a, Int32s b) { return add_dots<HasDot, true>(sum, Bits(a), b); }
};

}  // namespace ingot::cpu::INGOT_ISA
