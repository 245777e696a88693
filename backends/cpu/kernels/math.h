// Transcendental functions on vectors, each within a few units in the last place.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

/// Coefficients from the highest power down.
template <class... Lower>
INGOT_INLINE Floats polynomial(Floats x, float highest, Lower... lower) {
  Floats sum = splat(highest);
  ((sum = multiply_add(sum, x, splat(lower))), ...);
  return sum;
}

INGOT_INLINE Floats magnitude(Floats x) { return Floats(Bits(x) & 0x7FFFFFFF); }
INGOT_INLINE Floats with_sign_of(Floats positive, Floats x) { return Floats(Bits(positive) | (Bits(x) & 0x80000000)); }

/// e^x = 2^n e^r with |r| ≤ ln(2) / 2. The polynomial is Cephes'.
INGOT_INLINE Floats exponential(Floats x) {
  constexpr float kRounder = 0x1.8p23F;
  x = at_most(at_least(x, splat(-105.0F)), splat(89.0F));
  const Floats shifted = multiply_add(x, 1.44269504F, splat(kRounder));
  const Floats n = shifted - kRounder;
  const Floats r = multiply_add(n, 2.12194440e-4F, multiply_add(n, -0.693359375F, x));
  Floats y =
      polynomial(r, 1.98756915e-4F, 1.39819995e-3F, 8.33345191e-3F, 4.16657959e-2F, 0.166666655F, 0.5F, 1.0F, 1.0F);
#ifdef INGOT_AVX512
  asm("vscalefps %1, %0, %0" : "+v"(y) : "v"(n));
  return y;
#else
  // In two halves, as 2^n itself may be out of range.
  const Int32s whole = Int32s(shifted) - bit_cast<int32_t>(kRounder);
  const Int32s half = whole >> 1;
  return y * Floats(Bits(half + 127) << 23) * Floats(Bits(whole - half + 127) << 23);
#endif
}

/// e^(factor × x) in half the steps. Its relative error grows with the exponent, by 6e-8 for each unit. That suits
/// softmax, SiLU and GELU, whose results are then too small to matter, or hardly depend on it.
INGOT_INLINE Floats quick_exponential(Floats x, float factor) {
#if INGOT_WIDTH > 4
  Floats power = x * (factor * 1.44269504F);
  const auto two_to = [](Floats fraction) INGOT_LAMBDA {
    return polynomial(fraction, 0.00186713057F, 0.00901702925F, 0.0557999139F, 0.24016445F, 0.693151312F, 1.0F);
  };
#endif
#ifdef INGOT_AVX512
  Floats y;
  asm("vreduceps $9, %1, %0" : "=v"(y) : "v"(power));  // what lies above the floor
  y = two_to(y);
  asm("vscalefps %1, %0, %0" : "+v"(y) : "v"(power));
  return y;
#elif defined(INGOT_AVX2)
  // The exponents at these two ends are those of zero and infinity.
  power = at_most(at_least(power, splat(-127.0F)), splat(128.0F));
  const Floats whole = rounded<Rounding::down>(power);
  return two_to(power - whole) * Floats(Bits(whole + (0x1p23F + 127)) << 23);
#else
  return exponential(x * factor);
#endif
}

/// x = 2^n m with m near 1, and ln(m) by the series of 2 atanh((m - 1) / (m + 1)).
INGOT_INLINE Floats logarithm(Floats x) {
  constexpr int32_t kHalfRootTwo = 0x3F3504F3;
  const Int32s is_denormal = x < 0x1p-126F;
  const auto bits = Bits(is_denormal ? x * 0x1p23F : x);
  const Int32s exponent = Int32s(bits - kHalfRootTwo) >> 23;
  const Floats n = convert<float, int32_t>(exponent + (is_denormal & -23));
  const Floats f = Floats(bits - (Bits(exponent) << 23)) - 1.0F;
  const Floats s = f / (f + 2.0F);
  const Floats tail = polynomial(s * s, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3) * (s * s);
  // 2s = f - sf, and f is exact.
  const Floats near = multiply_add(n, -2.12194440e-4F, s * (tail - f)) + f;
  const Floats y = multiply_add(n, 0.693359375F, near);
  const Floats special = x == 0.0F ? splat(-kInfinity) : x < 0.0F ? splat(__builtin_nanf("")) : x;
  return ((x > 0.0F) & (x < kInfinity)) ? y : special;
}

/// x^y for a positive, normal x, and a finite y. It works in f64, so that a power that f32 can hold comes out exact.
INGOT_INLINE Floats power(Floats x, Floats y) {
  using Doubles = Vector<double>;
  using Longs = Vector<uint64_t>;
  constexpr int32_t kHalfRootTwo = 0x3F3504F3;
  constexpr double kRounder = 0x1.8p52;
  constexpr double kLogOfTwo = 0.6931471805599453;
  const Int32s exponent = Int32s(Bits(x) - kHalfRootTwo) >> 23;
  const Doubles m = __builtin_convertvector(Floats(Bits(x) - (Bits(exponent) << 23)), Doubles);
  const Doubles s = (m - 1.0) / (m + 1.0);
  Doubles series = Doubles{} + 1.0 / 15;
  INGOT_UNROLL for (int odd = 13; odd > 0; odd -= 2) series = series * (s * s) + 1.0 / odd;
  const Doubles whole = __builtin_convertvector(exponent, Doubles);
  const Doubles bits = (s * series * (2 / kLogOfTwo) + whole) * __builtin_convertvector(y, Doubles);
  const Doubles shifted = bits + kRounder;
  const Doubles r = (bits - (shifted - kRounder)) * kLogOfTwo;
  Doubles sum = Doubles{} + 1.0;
  INGOT_UNROLL for (int term = 10; term > 0; --term) sum = sum * (r * (1.0 / term)) + 1.0;
  const Floats result = __builtin_convertvector(Doubles(Longs(sum) + (Longs(shifted) << 52)), Floats);
  const Floats rough = __builtin_convertvector(bits, Floats);
  return rough > 200.0F ? splat(kInfinity) : rough < -200.0F ? Floats{} : result;
}

/// Up to this magnitude, sine() is accurate.
inline constexpr float kLargestAngle = 0x1p16F;

/// sin(x), or cos(x). It needs a fused multiply-add, to take a multiple of π / 2 off x without rounding.
template <bool IsCosine>
INGOT_INLINE Floats sine(Floats x) {
  constexpr float kRounder = 0x1.8p23F;
  const Floats shifted = multiply_add(magnitude(x), 0.636619772F, splat(kRounder));
  const Floats n = shifted - kRounder;
  Floats r = magnitude(x);
  for (const float part : {0x1.921FB6p0F, -0x1.777A5Cp-25F, -0x1.EE59DAp-50F}) r = multiply_add(n, -part, r);
  const Floats square = r * r;
  const Floats odd =
      multiply_add(polynomial(square, 1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6), square * r, r);
  const Floats even = polynomial(square, -1.0F / 3628800, 1.0F / 40320, -1.0F / 720, 1.0F / 24, -0.5F, 1.0F);
  const Bits quadrant = Bits(shifted) + (IsCosine ? 1 : 0);
  const Bits sign = (quadrant << 30 ^ (IsCosine ? Bits{} : Bits(x))) & 0x80000000;
  return Floats(Bits((quadrant & 1) != 0 ? even : odd) ^ sign);
}

INGOT_INLINE Floats logistic(Floats x) { return 1.0F / (1.0F + exponential(-x)); }

INGOT_INLINE Floats silu(Floats x) { return x / (1.0F + quick_exponential(x, -1)); }

INGOT_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats square = x * x;
  const Floats odd = polynomial(square, -5.70498873e-3F, 2.06390888e-2F, -5.37397156e-2F, 0.133314422F, -0.333332819F);
  const Floats far = 1.0F - 2.0F / (exponential(magnitude(x) * 2.0F) + 1.0F);
  return magnitude(x) < 0.625F ? multiply_add(odd * square, x, x) : with_sign_of(far, x);
}

/// The rational approximation is Eigen's.
INGOT_INLINE Floats error_function(Floats x) {
  const Floats square = x * x;
  const Floats top = polynomial(square, -2.72614226e-10F, 2.77068142e-8F, -2.10102402e-6F, -5.69250639e-5F,
                                -7.34990630e-4F, -2.95459981e-3F, -1.60960333e-2F);
  const Floats bottom =
      polynomial(square, -1.45660718e-5F, -2.13374055e-4F, -1.68282697e-3F, -7.37332917e-3F, -1.42647391e-2F);
  return square >= 14.7F ? with_sign_of(splat(1.0F), x) : x * top / bottom;
}

INGOT_INLINE Floats gelu(Floats x) {
  const Floats half = x * 0.5F;
  return multiply_add(half, error_function(x * 0.707106781F), half);
}

/// (1 + tanh(u)) / 2 is the logistic function of 2u.
INGOT_INLINE Floats gelu_tanh(Floats x) {
  return x / (1.0F + quick_exponential(x * polynomial(x * x, 0.0713548163F, 1.59576912F), -1));
}

}  // namespace ingot::cpu::INGOT_ISA
