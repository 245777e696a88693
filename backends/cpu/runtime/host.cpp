#include "backends/cpu/runtime/host.h"

#include "backends/cpu/runtime/quotas.h"

namespace ingot::cpu {

Host::~Host() {
  unmap(arena_);
  unmap(scratch_);
}

Allocator Host::allocator() {
  return {[](void* self, Allocator::Part part, int64_t bytes) { return static_cast<Host*>(self)->resize(part, bytes); },
          this};
}

char* Host::resize(Allocator::Part part, int64_t bytes) {
  Mapping& mapping = part == Allocator::Part::arena ? arena_ : scratch_;
  if (part == Allocator::Part::scratch) bytes = size_mul(bytes, pool.threads());
  if (mapping.data != nullptr && bytes <= mapping.room()) return mapping.data;
  return can_afford(bytes - mapping.room()) && grow(mapping, bytes) ? mapping.data : nullptr;
}

/// Linux grants more than it has, and kills the process that then uses it. A fixed arena is exempt, since it is
/// planned for sizes that may never come.
bool Host::can_afford(int64_t more_bytes) const {
  constexpr int64_t kTooLittleToAsk = 32 << 20;
  const int64_t total = arena_.bytes + scratch_.bytes + more_bytes;
  return has_fixed_arena_ || total < kTooLittleToAsk || (more_bytes <= available_memory() && total <= memory_quota());
}

}  // namespace ingot::cpu
