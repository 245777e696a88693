#include "backends/cpu/runtime/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ingot::cpu {

const char* name_of(Isa isa) {
  constexpr const char* kNames[] = {"generic", "avx2", "avx512", "neon"};
  return kNames[static_cast<int>(isa)];
}

Isa host_isa() {
#if defined(__x86_64__)
  __builtin_cpu_init();  // a library may be called from another's constructor
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::generic;
  // Clang 14 cannot ask for F16C as above.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __cpuid(1, eax, ebx, ecx, edx);
  if ((ecx & bit_F16C) == 0) return Isa::generic;
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return wide ? Isa::avx512 : Isa::avx2;
#elif defined(__aarch64__)
  return Isa::neon;
#else
  return Isa::generic;
#endif
}

}  // namespace ingot::cpu
