// Decides which calls run together, band by band.
#pragma once

#include "backends/cpu/plan/plan.h"
#include "backends/cpu/runtime/chain.h"

namespace ingot::cpu {

struct ChosenChain {
  /// The index of its first call.
  int64_t first;
  int64_t stages;
  Ints windows;
  /// Without `band_items` if it depends on sizes that vary.
  BandLayout layout;
};

/// The plan has its lifetimes, and `sizes` has a typical value for each of its sizes. The chains are in order.
std::vector<ChosenChain> choose_chains(const Plan& plan, const Ints& sizes, int64_t cache_bytes);

}  // namespace ingot::cpu
