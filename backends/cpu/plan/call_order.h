#pragma once

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

/// The plan's instructions, with each call that makes a large tensor moved to just before its first use, where the two
/// may form a chain. A call moves only if that frees memory meanwhile. The plan must have its lifetimes.
Ints order_for_chains(const Plan& plan, int64_t cache_bytes);

}  // namespace ingot::cpu
