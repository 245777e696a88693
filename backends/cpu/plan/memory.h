// Places buffers in the arena. It sees only sizes and lifetimes.
#pragma once

#include <span>

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

/// Sets the offsets of the buffers that are not weights, and returns the arena's size.
int64_t place_buffers(std::span<Buffer> buffers);

/// The most bytes that are live at once: no arena can be smaller.
int64_t arena_lower_bound(std::span<const Buffer> buffers);

/// This limits address space and not memory, since pages that a run never touches cost nothing.
inline constexpr int64_t kMaxArenaBytes = int64_t{1} << 45;
/// Refuses something that may need more than that.
[[noreturn]] void too_large(const std::string& what);

}  // namespace ingot::cpu
