#pragma once

#include "backends/cpu/kernels/vector.h"

namespace ingot::cpu::INGOT_ISA {

using Bytes = Vector<uint8_t, 4 * kWidth>;

/// Looks up whole vectors with `find`, and the rest byte by byte.
template <class Find>
INGOT_INLINE void look_up_with(const LookupParams<int64_t>& p, Operands at, Work& work, Find find) {
  auto* result = as<uint8_t>(at[0]);
  const auto* input = as<uint8_t>(at[1]);
  const auto* table = as<uint8_t>(at[2]);
  for (int64_t item; work.next(item);) {
    int64_t i = item * kItemElements;
    const int64_t end = min(i + kItemElements, p.count);
    for (; i + int64_t{sizeof(Bytes)} <= end; i += sizeof(Bytes)) {
      Bytes x;
      __builtin_memcpy(&x, input + i, sizeof x);
      x = find(x);
      __builtin_memcpy(result + i, &x, sizeof x);
    }
    for (; i < end; ++i) result[i] = table[input[i]];
  }
}

INGOT_INLINE void lookup(const LookupParams<int64_t>& p, Operands at, Work& work) {
#ifdef INGOT_AVX512
  if (__builtin_cpu_supports("avx512vbmi")) {
    Bytes quarters[4];
    __builtin_memcpy(quarters, at[2], sizeof quarters);
    return look_up_with(p, at, work, [&](Bytes x) INGOT_LAMBDA {
      Bytes halves[] = {x, x};
      asm("vpermi2b %2, %1, %0" : "+v"(halves[0]) : "v"(quarters[0]), "v"(quarters[1]));
      asm("vpermi2b %2, %1, %0" : "+v"(halves[1]) : "v"(quarters[2]), "v"(quarters[3]));
      return x < 128 ? halves[0] : halves[1];
    });
  }
#endif
#if INGOT_WIDTH > 4 || defined(INGOT_NEON)
  // These instructions look among 16 entries, which each 128 bits of a vector must hold.
  Bytes sixteenths[16];
  for (int part = 0; part < 16; ++part) {
    for (int lane = 0; lane < 4 * kWidth; lane += 16)
      __builtin_memcpy(reinterpret_cast<char*>(&sixteenths[part]) + lane, at[2] + part * 16, 16);
  }
  look_up_with(p, at, work, [&](Bytes x) INGOT_LAMBDA {
    Bytes found{};
    INGOT_UNROLL for (int part = 0; part < 16; ++part, x -= 16) {
#ifdef INGOT_NEON
      asm("tbx %0.16b, {%1.16b}, %2.16b" : "+w"(found) : "w"(sixteenths[part]), "w"(x));
#else
      // An index beyond 15 gets its top bit set, which gives zero.
      Bytes entries;
      asm("vpaddusb %2, %1, %0\nvpshufb %0, %3, %0" : "=&v"(entries) : "v"(x), "v"(Bytes{} + 0x70), "v"(sixteenths[part]));
      found |= entries;
#endif
    }
    return found;
  });
#else
  look_up_with(p, at, work, [&](Bytes x) INGOT_LAMBDA {
    for (int lane = 0; lane < 4 * kWidth; ++lane) x[lane] = as<uint8_t>(at[2])[x[lane]];
    return x;
  });
#endif
}

}  // namespace ingot::cpu::INGOT_ISA
