// When each of a plan's buffers is live, and which may share their memory.
#pragma once

#include <span>

#include "backends/cpu/plan/plan.h"

namespace ingot::cpu {

/// The instruction makes `result` from `source`, element by element.
struct InPlace {
  int64_t instruction, result, source;
};

/// Sets each buffer's `first` and `last`. Those of `state` live from before a run until after it. A chain's windows are
/// never live.
void find_lifetimes(Plan& plan, const Ints& state);

/// Gives a result the buffer of its source, where nothing reads that later.
void merge_in_place(Plan& plan, std::span<const InPlace> wishes);

}  // namespace ingot::cpu
