// What each opcode computes. Tapes and generated code both call these.
#pragma once

#include "backends/cpu/kernels/math.h"
#include "backends/cpu/kernels/program.h"

namespace ingot::cpu::INGOT_ISA {

template <Opcode Op, class T>
T compute_real(T a, T b) {
  using enum Opcode;
  const double x = a;
  switch (Op) {
    case neg: return -a;
    case abs: return __builtin_fabs(x);
    case exp: return __builtin_exp(x);
    case log: return sizeof(T) == 4 ? __builtin_logf(a) : __builtin_log(x);
    case sqrt: return __builtin_sqrt(x);
    case sin: return sizeof(T) == 4 ? __builtin_sinf(a) : __builtin_sin(x);
    case cos: return sizeof(T) == 4 ? __builtin_cosf(a) : __builtin_cos(x);
    case tan: return __builtin_tan(x);
    case asin: return __builtin_asin(x);
    case acos: return __builtin_acos(x);
    case atan: return __builtin_atan(x);
    case sinh: return __builtin_sinh(x);
    case cosh: return __builtin_cosh(x);
    case tanh: return __builtin_tanh(x);
    case asinh: return __builtin_asinh(x);
    case acosh: return __builtin_acosh(x);
    case atanh: return __builtin_atanh(x);
    case erf: return __builtin_erf(x);
    case sigmoid: return 1 / (1 + __builtin_exp(-x));
    case floor: return __builtin_floor(x);
    case ceil: return __builtin_ceil(x);
    case round: return __builtin_rint(x);
    case add: return a + b;
    case sub: return a - b;
    case mul: return a * b;
    case div: return a / b;
    case rem: return __builtin_fmod(x, b);
    case pow: return sizeof(T) == 4 ? __builtin_powf(a, b) : __builtin_pow(x, b);
    case min: return a < b || a != a ? a : b;
    case max: return a > b || a != a ? a : b;
    default: return __builtin_nan("");
  }
}

template <class T>
T integer_power(T base, T exponent) {
  if (exponent < T{}) return base == 1 || base == T(-1) ? (exponent % 2 == 0 ? 1 : base) : 0;
  std::make_unsigned_t<T> result = 1;
  for (std::make_unsigned_t<T> square = base; exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 != 0) result *= square;
  }
  return result;
}

/// Wraps on overflow, and never traps.
template <Opcode Op, class T>
T compute_integer(T a, T b) {
  using enum Opcode;
  const std::make_unsigned_t<T> x = a;
  const std::make_unsigned_t<T> y = b;
  constexpr unsigned kBits = sizeof(T) * 8;
  const bool by_minus_one = std::is_signed_v<T> && b == T(-1);
  switch (Op) {
    case neg: return 0 - x;
    case abs: return a < T{} ? 0 - x : x;
    case clz: return static_cast<uint32_t>(x) == 0 ? 32 : __builtin_clz(static_cast<uint32_t>(x));
    case add: return x + y;
    case sub: return x - y;
    case mul: return x * y;
    case div: return b == 0 ? 0 : by_minus_one ? static_cast<T>(0 - x) : a / b;
    case rem: return b == 0 || by_minus_one ? 0 : a % b;
    case pow: return integer_power(a, b);
    case min: return a < b ? a : b;
    case max: return a > b ? a : b;
    case bit_and: return a & b;
    case bit_or: return a | b;
    case bit_xor: return a ^ b;
    case shl: return y < kBits ? x << y : 0;
    case shr: return y < kBits ? a >> y : a >> (kBits - 1) >> 1;
    default: return 0;
  }
}

template <Opcode Op, class T>
Pack<T> lane_by_lane(Pack<T> a, Pack<T> b) {
  for (int lane = 0; lane < kWidth; ++lane) {
    if constexpr (std::is_floating_point_v<T>) {
      a[lane] = compute_real<Op, T>(a[lane], b[lane]);
    } else {
      a[lane] = compute_integer<Op, T>(a[lane], b[lane]);
    }
  }
  return a;
}

template <Opcode Op>
INGOT_INLINE Floats sine_or_cosine(Floats x) {
  if constexpr (kWidth == 4 && !kIsNeon) return lane_by_lane<Op, float>(x, x);
  const Floats near = sine<Op == Opcode::cos>(x);
  const Int32s is_far = magnitude(x) > kLargestAngle;
  if (largest_lane(is_far ? splat(1.0F) : Floats{}) == 0) return near;
  return is_far ? lane_by_lane<Op, float>(x, x) : near;
}

/// Lanes past the end of a row hold zeros, so zeros stay on the quick path.
INGOT_INLINE Floats any_power(Floats x, Floats y) {
  const Int32s is_zero = (Bits(x) == 0) & (y >= 0.0F);
  const Int32s is_ordinary = (x >= 0x1p-126F) & (x < kInfinity) & (magnitude(y) < kInfinity);
  const Floats quick = is_zero ? (y == 0.0F ? splat(1.0F) : Floats{}) : power(x, y);
  if (largest_lane((is_zero | is_ordinary) ? Floats{} : splat(1.0F)) == 0) return quick;
  return (is_zero | is_ordinary) ? quick : lane_by_lane<Opcode::pow, float>(x, y);
}

template <Opcode Op>
INGOT_INLINE Floats compute_floats(Floats a, Floats b) {
  using enum Opcode;
  // clang-format off
  if constexpr (Op == neg) return -a;
  else if constexpr (Op == abs) return magnitude(a);
  else if constexpr (Op == exp) return exponential(a);
  else if constexpr (Op == log) return logarithm(a);
  else if constexpr (Op == sin || Op == cos) return sine_or_cosine<Op>(a);
  else if constexpr (Op == sqrt) return square_root(a);
  else if constexpr (Op == tanh) return hyperbolic_tangent(a);
  else if constexpr (Op == erf) return error_function(a);
  else if constexpr (Op == sigmoid) return logistic(a);
  else if constexpr (Op == floor) return rounded<Rounding::down>(a);
  else if constexpr (Op == ceil) return rounded<Rounding::up>(a);
  else if constexpr (Op == round) return rounded<Rounding::nearest_even>(a);
  else if constexpr (Op == silu) return INGOT_ISA::silu(a);
  else if constexpr (Op == gelu) return INGOT_ISA::gelu(a);
  else if constexpr (Op == gelu_tanh) return INGOT_ISA::gelu_tanh(a);
  else if constexpr (Op == add) return a + b;
  else if constexpr (Op == sub) return a - b;
  else if constexpr (Op == mul) return a * b;
  else if constexpr (Op == div) return a / b;
  else if constexpr (Op == pow && kWidth > 4) return any_power(a, b);
  else if constexpr (Op == min) return b != b ? b : at_most(a, b);
  else if constexpr (Op == max) return b != b ? b : at_least(a, b);
  else if constexpr (Op == max_number) return at_least(b, a);
  else return lane_by_lane<Op, float>(a, b);
  // clang-format on
}

template <Opcode Op>
INGOT_INLINE Int32s compute_int32s(Int32s a, Int32s b) {
  switch (Op) {
    case Opcode::add: return Int32s(Bits(a) + Bits(b));
    case Opcode::sub: return Int32s(Bits(a) - Bits(b));
    case Opcode::mul: return Int32s(Bits(a) * Bits(b));
    case Opcode::min: return a < b ? a : b;
    case Opcode::max: return a > b ? a : b;
    case Opcode::bit_and: return a & b;
    case Opcode::bit_or: return a | b;
    case Opcode::bit_xor: return a ^ b;
    default: return lane_by_lane<Op, int32_t>(a, b);
  }
}

template <Opcode Op, class T>
INGOT_INLINE Int32s compare(Pack<T> a, Pack<T> b) {
  const auto holds = [](auto x, auto y) INGOT_LAMBDA {
    return Op == Opcode::eq ? x == y : Op == Opcode::lt ? x < y : x <= y;
  };
  if constexpr (sizeof(T) == 4) {
    return Int32s(holds(a, b)) & 1;
  } else {
    Int32s flags{};
    for (int lane = 0; lane < kWidth; ++lane) flags[lane] = holds(a[lane], b[lane]);
    return flags;
  }
}

/// A unary opcode ignores `b`. A comparison gives 0 or 1 in i32 lanes.
template <Opcode Op, class T>
INGOT_INLINE auto compute(Pack<T> a, Pack<T> b = Pack<T>()) {
  if constexpr (is_comparison(Op)) {
    return compare<Op, T>(a, b);
  } else if constexpr (std::is_same_v<T, float>) {
    return compute_floats<Op>(a, b);
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return compute_int32s<Op>(a, b);
  } else {
    return lane_by_lane<Op, T>(a, b);
  }
}

template <class T>
INGOT_INLINE Pack<T> select(Int32s condition, Pack<T> yes, Pack<T> no) {
  if constexpr (sizeof(T) == 4) {
    return condition != 0 ? yes : no;
  } else {
    for (int lane = 0; lane < kWidth; ++lane) no[lane] = condition[lane] != 0 ? yes[lane] : no[lane];
    return no;
  }
}

template <class T>
INGOT_INLINE Pack<T> constant(uint64_t bits) {
  return splat(bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(bits)));
}

/// Calls `body` with a zero of the C++ type of a lane.
template <class Body>
INGOT_INLINE void with_lane(int64_t dtype, Body body) {
  switch (static_cast<DType>(dtype)) {
    case DType::f32: return body(float{});
    case DType::f64: return body(double{});
    case DType::i32: return body(int32_t{});
    case DType::i64: return body(int64_t{});
    case DType::u64: return body(uint64_t{});
    default: return;
  }
}

/// Calls `body` with the opcode of a reduction as a type.
template <class Body>
INGOT_INLINE void with_fold(int64_t opcode, Body body) {
  switch (static_cast<Opcode>(opcode)) {
    case Opcode::add: return body(std::integral_constant<Opcode, Opcode::add>());
    case Opcode::mul: return body(std::integral_constant<Opcode, Opcode::mul>());
    case Opcode::min: return body(std::integral_constant<Opcode, Opcode::min>());
    default: return body(std::integral_constant<Opcode, Opcode::max>());
  }
}

}  // namespace ingot::cpu::INGOT_ISA
