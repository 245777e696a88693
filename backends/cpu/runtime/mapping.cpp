#include "backends/cpu/runtime/mapping.h"

#include <sys/mman.h>

namespace ingot::cpu {
namespace {

constexpr int64_t kHugePage = 2 << 20;

}  // namespace

Mapping map_zeros(int64_t bytes) {
  const bool huge = bytes >= kHugePage / 4;
  bytes += huge ? 2 * kHugePage : 1;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return {};
  if (huge) madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<char*>(start) + (huge ? -reinterpret_cast<uintptr_t>(start) % kHugePage : 0), start, bytes};
}

bool grow(Mapping& mapping, int64_t bytes) {
  if (mapping.data == nullptr) return (mapping = map_zeros(bytes)).data != nullptr;
  const int64_t skipped = mapping.bytes - mapping.room();
  const bool huge = bytes >= kHugePage / 4;
  // Linux aligns a mapping of whole huge pages to them.
  bytes = huge ? (skipped + bytes + kHugePage - 1) / kHugePage * kHugePage : skipped + bytes;
  void* start = mremap(mapping.start, mapping.bytes, bytes, MREMAP_MAYMOVE);
  if (start == MAP_FAILED) return false;
  if (huge) madvise(start, bytes, MADV_HUGEPAGE);
  mapping = {static_cast<char*>(start) + skipped, start, bytes};
  return true;
}

void unmap(Mapping mapping) {
  if (mapping.data != nullptr) munmap(mapping.start, mapping.bytes);
}

}  // namespace ingot::cpu
