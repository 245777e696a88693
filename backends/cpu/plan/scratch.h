// How much working memory a thread needs, at any sizes within the symbols' bounds.
#pragma once

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

/// For all calls of a plan whose structure is verified.
int64_t most_scratch_bytes(const Plan& plan);

/// The upper bound of each of such a plan's sizes. INT64_MAX stands for unbounded.
Ints upper_bounds_of_sizes(const Plan& plan);

}  // namespace ingot::cpu
