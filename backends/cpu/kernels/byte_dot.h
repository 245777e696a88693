// Sums of four products of unsigned by signed bytes, in each lane.
#pragma once

#include "backends/cpu/kernels/vector.h"

#if defined(INGOT_NEON) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(INGOT_AVX2)
#include <cpuid.h>
#endif

namespace ingot::cpu::INGOT_ISA {

/// Whether the CPU has one instruction for it: AVX-512 VNNI or AVX-VNNI on x86-64, the dot product extension on Arm.
#if defined(INGOT_AVX512)
inline constexpr bool kMayHaveDot = true;
INGOT_INLINE bool has_dot() { return __builtin_cpu_supports("avx512vnni"); }
#elif defined(INGOT_AVX2)
inline constexpr bool kMayHaveDot = true;
/// Clang 14 has no name for AVX-VNNI. The answer is kept, because `cpuid` is slow in a virtual machine.
inline bool has_dot() {
  constexpr unsigned kAvxVnni = 1 << 4;
  static int known = -1;
  int answer = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (answer < 0) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    answer = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & kAvxVnni) != 0 ? 1 : 0;
    __atomic_store_n(&known, answer, __ATOMIC_RELAXED);
  }
  return answer != 0;
}
#elif defined(INGOT_NEON) && defined(__linux__)
inline constexpr bool kMayHaveDot = true;
INGOT_INLINE bool has_dot() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#else
inline constexpr bool kMayHaveDot = false;
INGOT_INLINE bool has_dot() { return false; }
#endif

using Shorts = Vector<int16_t, 2 * kWidth>;
using UnsignedShorts = Vector<uint16_t, 2 * kWidth>;

INGOT_INLINE Bits pair_sums(Shorts a, Shorts b) {
#if INGOT_WIDTH > 4
  asm("vpmaddwd %1, %0, %0" : "+v"(a) : "v"(b));
  return Bits(a);
#else
  auto products = Int32s(a * b);  // each fits 16 bits
#ifdef INGOT_NEON
  asm("saddlp %0.4s, %0.8h" : "+w"(products));
  return Bits(products);
#else
  return Bits((Int32s(Bits(products) << 16) >> 16) + (products >> 16));
#endif
#endif
}

#ifdef INGOT_NEON
INGOT_INLINE Int32s add_signed_dots(Int32s sums, Bits a, Int32s b) {
  asm(".arch armv8.2-a+dotprod\nsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(a), "w"(b));
  return sums;
}
#endif

/// Without `Wide`, no unsigned byte passes 127, which lets more instructions take them as they are.
template <bool HasDot, bool Wide>
INGOT_INLINE Int32s add_dots(Int32s sums, Bits unsigned_bytes, Int32s signed_bytes) {
#if INGOT_WIDTH > 4
  if constexpr (HasDot) {
#if INGOT_WIDTH == 8
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(unsigned_bytes), "x"(signed_bytes));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
#endif
    return sums;
  } else if constexpr (!Wide) {
    Shorts pairs;
    asm("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(unsigned_bytes), "v"(signed_bytes));
    return Int32s(Bits(sums) + pair_sums(pairs, Shorts{} + 1));
  }
#elif defined(INGOT_NEON)
  if constexpr (HasDot && Wide) {
    // u × s = (u − 128) × s − (−128) × s, and the last term is shared by all rows.
    const Bits offsets = Bits{} + 0x80808080;
    return Int32s(Bits(add_signed_dots(sums, unsigned_bytes ^ offsets, signed_bytes)) -
                  Bits(add_signed_dots(Int32s{}, offsets, signed_bytes)));
  } else if constexpr (HasDot) {
    return add_signed_dots(sums, unsigned_bytes, signed_bytes);
  }
#endif
  const Bits even = pair_sums(Shorts(unsigned_bytes) & 0xFF, Shorts(UnsignedShorts(signed_bytes) << 8) >> 8);
  return Int32s(Bits(sums) + even + pair_sums(Shorts(UnsignedShorts(unsigned_bytes) >> 8), Shorts(signed_bytes) >> 8));
}

/// These two are for AVX2.
template <class Bytes>
INGOT_INLINE Bytes byte_magnitudes(Bytes bytes) {
  asm("vpabsb %1, %0" : "=v"(bytes) : "v"(bytes));
  return bytes;
}

template <class Bytes>
INGOT_INLINE Bytes with_byte_signs(Bytes bytes, Bits signs) {
  asm("vpsignb %2, %1, %0" : "=v"(bytes) : "v"(bytes), "v"(signs));
  return bytes;
}

/// Sums of up to `Steps` steps, of unsigned bytes that do not pass `Largest` times signed ones within ±127.
template <bool HasDot, int Largest, int Steps>
class DotSums {
 public:
  DotSums() = default;
  INGOT_INLINE explicit DotSums(Int32s start) : sums_(start) {}

  INGOT_INLINE void add([[maybe_unused]] int step, Bits unsigned_bytes, Int32s signed_bytes) {
#if INGOT_WIDTH > 4
    if constexpr (!HasDot && kShortSteps > 0) {
      Shorts pairs;
      asm("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(unsigned_bytes), "v"(signed_bytes));
      shorts_ = step % kShortSteps == 0 ? pairs : shorts_ + pairs;
      asm("" : "+v"(shorts_));  // or the compiler puts the additions off, and runs out of registers
      if ((step + 1) % kShortSteps == 0 || step + 1 == Steps) sums_ += Int32s(pair_sums(shorts_, Shorts{} + 1));
      return;
    }
#endif
    sums_ = add_dots<HasDot, (Largest > 127)>(sums_, unsigned_bytes, signed_bytes);
  }

  [[nodiscard]] INGOT_INLINE Int32s total() const { return sums_; }

 private:
  /// The steps whose sums fit 16 bits, and so need to be widened only once.
  static constexpr int kShortSteps = 32767 / (2 * 127 * Largest);

  Int32s sums_;
  Shorts shorts_;
};

}  // namespace ingot::cpu::INGOT_ISA
