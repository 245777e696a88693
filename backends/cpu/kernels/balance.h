// Winograd's inner product (1968) needs one multiplication for two terms:
//
//   x₀y₀ + x₁y₁ = (x₀ + y₁)(x₁ + y₀) − x₀x₁ − y₀y₁
//
// The last two products are summed once for each row and once for each column. It pays on a CPU that adds while it
// multiplies. Of each six steps, 0 and 1 are such a pair; 3 and 4 are one with the other signs, so that the sum of
// x₀x₁ stays small where x is positive; 2 and 5 are plain, which keeps the multipliers and the adders equally busy.
//
// The additions round away the smaller of x and y, so both are first balanced: each row and each column is scaled by a
// power of two, which is exact, to about the same root mean square. The error is then about that of a plain sum.
//
// Balanced weights come with a list of floats: each column's inverse scale; each column's sum of ±y₀y₁; and 1 if the
// weights suit pairs, or else 0.
#pragma once

#include <cstdint>

namespace ingot::cpu {

inline constexpr int64_t kPairedSteps = 6;
/// With fewer rows, the weights arrive no faster than plain sums use them.
inline constexpr int64_t kLeastPairedRows = 20;
/// With fewer columns, preparing the rows costs more than pairs save.
inline constexpr int64_t kLeastPairedColumns = 128;
inline constexpr float kBalancedSize = 0x1p-5F;

/// Whether scaling can neither overflow nor lose bits. False for NaN.
[[gnu::always_inline]] constexpr bool can_be_balanced(float mean_square) {
  return mean_square > 0x1p-80F && mean_square < 0x1p80F;
}

/// The power of two that takes a root mean square to within a factor of √2 of kBalancedSize.
[[gnu::always_inline]] constexpr float balancing_scale(float mean_square) {
  const int32_t exponent = ((__builtin_bit_cast(int32_t, mean_square) >> 23) - 126) >> 1;
  return __builtin_bit_cast(float, (127 - exponent) << 23) * kBalancedSize;
}

}  // namespace ingot::cpu
