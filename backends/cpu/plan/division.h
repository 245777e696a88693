#pragma once

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

/// How many times faster than on one thread the plan would run, going by how its calls divide and by their costs. It
/// counts barriers, idle threads and the overlap of bands, but not the bandwidth of memory. What is in a loop counts
/// 100 times.
double planned_speedup(const Plan& plan, const Ints& sizes, int64_t threads);

}  // namespace ingot::cpu
