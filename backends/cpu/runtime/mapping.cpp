#include "backends/cpu/runtime/mapping.h"

#include <sys/mman.h>

namespace ingot::cpu {

Mapping map_zeros(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= kHugePage / 4;
  bytes += huge ? 2 * kHugePage : 1;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return {};
  if (huge) madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<char*>(start) + (huge ? -reinterpret_cast<uintptr_t>(start) % kHugePage : 0), start, bytes};
}

void unmap(Mapping mapping) { munmap(mapping.start, mapping.bytes); }

}  // namespace ingot::cpu
