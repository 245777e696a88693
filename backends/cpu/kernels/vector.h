// The vector type of the ISA that this file is compiled for, and the few operations that C++ cannot spell.
// Those are assembly because <immintrin.h> would take longer to compile than a small model does.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/cpu/kernels/params.h"
#include "backends/cpu/kernels/work.h"

#if defined(INGOT_AVX512)
#define INGOT_ISA avx512
#define INGOT_WIDTH 16
#elif defined(INGOT_AVX2)
#define INGOT_ISA avx2
#define INGOT_WIDTH 8
#elif defined(INGOT_NEON)
#define INGOT_ISA neon
#define INGOT_WIDTH 4
#else
#define INGOT_ISA generic
#define INGOT_WIDTH 4
#endif

#define INGOT_INLINE [[gnu::always_inline]] inline
#define INGOT_LAMBDA __attribute__((always_inline))
#define INGOT_UNROLL _Pragma("GCC unroll 16")

namespace ingot::cpu::INGOT_ISA {

inline constexpr int kWidth = INGOT_WIDTH;
#ifdef INGOT_NEON
inline constexpr bool kIsNeon = true;
#else
inline constexpr bool kIsNeon = false;
#endif
inline constexpr float kInfinity = __builtin_inff();

template <class T, int Count = kWidth>
using Vector [[gnu::vector_size(Count * sizeof(T))]] = T;

/// Eight-byte lanes would not fit one register, so they are a plain array.
template <class T>
struct WidePack {
  T lanes[kWidth];
  INGOT_INLINE T& operator[](int lane) { return lanes[lane]; }
  INGOT_INLINE T operator[](int lane) const { return lanes[lane]; }
};

template <class T>
using Pack = std::conditional_t<sizeof(T) == 8, WidePack<T>, Vector<T>>;
using Floats = Vector<float>;
using Int32s = Vector<int32_t>;
using Bits = Vector<uint32_t>;

template <class To, class From>
INGOT_INLINE To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

INGOT_INLINE float float_from_bits(int64_t bits) { return bit_cast<float>(static_cast<uint32_t>(bits)); }

template <class T>
INGOT_INLINE Pack<T> splat(T value) {
  Pack<T> pack{};
  if constexpr (sizeof(T) < 8) {
    return value - pack;  // subtracting zero keeps a negative zero
  } else {
    for (int lane = 0; lane < kWidth; ++lane) pack[lane] = value;
    return pack;
  }
}

/// A copy that the compiler cannot see through. A vector that is once taken apart in memory would else be kept
/// there all its life, inner loops included.
template <class Lanes>
INGOT_INLINE Lanes detached(Lanes x) {
#if defined(__aarch64__)
  asm("" : "+w"(x));
#elif defined(__x86_64__)
  asm("" : "+v"(x));
#endif
  return x;
}

INGOT_INLINE Int32s lanes_below(int64_t count) {
  Int32s lanes;
  for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = lane;
  return lanes < static_cast<int32_t>(count);
}

/// Reads `count` elements, at most a vector's worth, and leaves the other lanes zero.
template <class T>
INGOT_INLINE Pack<T> load(const T* from, int64_t count = kWidth) {
  Pack<T> pack;
  if (count >= kWidth) {
    __builtin_memcpy(&pack, from, sizeof pack);
    return pack;
  }
#ifdef INGOT_AVX512
  if constexpr (sizeof(T) < 8) {
    const uint64_t mask = (uint64_t{1} << count * sizeof(T)) - 1;
    asm volatile("vmovdqu8 (%1), %0%{%2%}%{z%}" : "=v"(pack) : "r"(from), "Yk"(mask) : "memory");
    return pack;
  }
#elif defined(INGOT_AVX2)
  if constexpr (sizeof(T) == 4) {
    asm volatile("vmaskmovps (%1), %2, %0" : "=x"(pack) : "r"(from), "x"(lanes_below(count)) : "memory");
    return pack;
  }
#endif
  T lanes[kWidth] = {};
  for (int lane = 0; lane < count; ++lane) lanes[lane] = from[lane];
  if constexpr (sizeof(T) == 4) return detached(bit_cast<Pack<T>>(lanes));
  return bit_cast<Pack<T>>(lanes);
}

template <class T>
INGOT_INLINE void store(T* to, Pack<T> pack, int64_t count = kWidth) {
  if (count >= kWidth) {
    __builtin_memcpy(to, &pack, sizeof pack);
    return;
  }
#ifdef INGOT_AVX512
  if constexpr (sizeof(T) < 8) {
    const uint64_t mask = (uint64_t{1} << count * sizeof(T)) - 1;
    asm volatile("vmovdqu8 %0, (%1)%{%2%}" : : "v"(pack), "r"(to), "Yk"(mask) : "memory");
    return;
  }
#endif
  T lanes[kWidth];
  if constexpr (sizeof(T) == 4) pack = detached(pack);
  __builtin_memcpy(lanes, &pack, sizeof pack);
  for (int lane = 0; lane < count; ++lane) to[lane] = lanes[lane];
}

/// Calls `body(offset, count)` for whole vectors, then once for what is left.
template <class Body>
INGOT_INLINE void for_each_vector(int64_t length, Body body) {
  int64_t offset = 0;
  for (; offset + kWidth <= length; offset += kWidth) body(offset, kWidth);
  if (offset < length) body(offset, length - offset);
}

/// Puts `fill` in the lanes from `count` on.
template <class T>
INGOT_INLINE Pack<T> fill_tail(Pack<T> pack, int64_t count, T fill) {
  if (count >= kWidth) return pack;
  if constexpr (sizeof(T) == 4) {
    return lanes_below(count) ? pack : splat(fill);
  } else {
    for (int64_t lane = count; lane < kWidth; ++lane) pack[lane] = fill;
    return pack;
  }
}

/// Clang puts no vector of eight bytes in a register.
template <class Bytes>
INGOT_INLINE auto in_register(Bytes bytes) {
  if constexpr (sizeof bytes == 8) {
    return Vector<int64_t, 2>{bit_cast<int64_t>(bytes), 0};
  } else {
    return bytes;
  }
}

/// Converts lane by lane, as a C++ cast does.
template <class To, class From>
INGOT_INLINE Pack<To> convert(Pack<From> from) {
  Pack<To> to;
  if constexpr (std::is_same_v<To, From>) {
    to = from;
#if INGOT_WIDTH > 4
  } else if constexpr (std::is_same_v<From, uint8_t> && std::is_same_v<To, int32_t>) {
    asm("vpmovzxbd %1, %0" : "=v"(to) : "v"(in_register(from)));
  } else if constexpr (std::is_same_v<From, int8_t> && std::is_same_v<To, int32_t>) {
    asm("vpmovsxbd %1, %0" : "=v"(to) : "v"(in_register(from)));
  } else if constexpr (std::is_same_v<From, int32_t> && sizeof(To) == 1) {
#if INGOT_WIDTH == 16
    asm("vpmovdb %1, %0" : "=v"(to) : "v"(from));
#else
    asm("vpshufb %1, %0, %0" : "+x"(from) : "x"(Int32s{} + 0x0C080400));
    asm("vpermd %0, %1, %0" : "+x"(from) : "x"(Int32s{0, 4}));
    to = bit_cast<Pack<To>>(Vector<int64_t, 4>(from)[0]);
#endif
#endif
  } else if constexpr (sizeof(To) < 8 && sizeof(From) < 8) {
    to = __builtin_convertvector(from, Pack<To>);
  } else {
    for (int lane = 0; lane < kWidth; ++lane) to[lane] = static_cast<To>(from[lane]);
  }
  return to;
}

/// a × b + c. Kernels are built without contraction, so this is the only place where the two are fused.
INGOT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#if INGOT_WIDTH == 16
  return __builtin_ia32_vfmaddps512_mask(a, b, c, static_cast<uint16_t>(-1), 4);
#elif INGOT_WIDTH == 8
  return __builtin_ia32_vfmaddps256(a, b, c);
#elif defined(INGOT_NEON)
  asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
  return c;
#else
  return a * b + c;
#endif
}
INGOT_INLINE Floats multiply_add(Floats a, float b, Floats c) { return multiply_add(a, splat(b), c); }
INGOT_INLINE Int32s multiply_add(Int32s a, Int32s b, Int32s c) { return Int32s(Bits(a) * Bits(b) + Bits(c)); }

/// Each keeps a NaN in `x`.
INGOT_INLINE Floats at_least(Floats x, Floats low) {
#if INGOT_WIDTH > 4
  asm("vmaxps %0, %1, %0" : "+v"(x) : "v"(low));
  return x;
#else
  return x < low ? low : x;
#endif
}
INGOT_INLINE Floats at_most(Floats x, Floats high) {
#if INGOT_WIDTH > 4
  asm("vminps %0, %1, %0" : "+v"(x) : "v"(high));
  return x;
#else
  return x > high ? high : x;
#endif
}

INGOT_INLINE Floats square_root(Floats x) {
#if INGOT_WIDTH > 4
  asm("vsqrtps %0, %0" : "+v"(x));
#elif defined(INGOT_NEON)
  asm("fsqrt %0.4s, %0.4s" : "+w"(x));
#else
  for (int lane = 0; lane < kWidth; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
#endif
  return x;
}

enum class Rounding { nearest_even = 8, down = 9, up = 10 };

template <Rounding Mode>
INGOT_INLINE Floats rounded(Floats x) {
#if INGOT_WIDTH == 16
  asm("vrndscaleps %1, %0, %0" : "+v"(x) : "i"(static_cast<int>(Mode)));
#elif INGOT_WIDTH == 8
  asm("vroundps %1, %0, %0" : "+x"(x) : "i"(static_cast<int>(Mode)));
#elif defined(INGOT_NEON)
  if constexpr (Mode == Rounding::nearest_even) asm("frintn %0.4s, %0.4s" : "+w"(x));
  if constexpr (Mode == Rounding::down) asm("frintm %0.4s, %0.4s" : "+w"(x));
  if constexpr (Mode == Rounding::up) asm("frintp %0.4s, %0.4s" : "+w"(x));
#else
  for (int i = 0; i < kWidth; ++i) {
    x[i] = Mode == Rounding::down ? __builtin_floorf(x[i])
           : Mode == Rounding::up ? __builtin_ceilf(x[i])
                                  : __builtin_rintf(x[i]);
  }
#endif
  return x;
}

/// Joins the halves of a vector with `join` until one lane is left.
template <int Count = kWidth, class Join>
INGOT_INLINE float fold_lanes(Vector<float, Count> x, Join join) {
  if constexpr (Count == 4) {
    return join(join(x[0], x[2]), join(x[1], x[3]));
  } else {
    struct Halves {
      Vector<float, Count / 2> low, high;
    };
    const auto halves = bit_cast<Halves>(x);
    return fold_lanes<Count / 2>(join(halves.low, halves.high), join);
  }
}

INGOT_INLINE float sum_of_lanes(Floats x) {
  return fold_lanes(x, [](auto a, auto b) INGOT_LAMBDA { return a + b; });
}
INGOT_INLINE float largest_lane(Floats x) {
  return fold_lanes(x, [](auto a, auto b) INGOT_LAMBDA { return a > b ? a : b; });
}

template <class T>
INGOT_INLINE T* as(char* bytes) {
  return reinterpret_cast<T*>(bytes);
}
template <class T>
INGOT_INLINE const T* as(const char* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

INGOT_INLINE bool has_bf16() {
#ifdef INGOT_AVX512
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

}  // namespace ingot::cpu::INGOT_ISA
