// Turns a tape's plan, of any format, into one for this build's kernels, by matching names.
#pragma once

#include "backends/tape/legend.h"
#include "backends/tape/repack.h"

namespace ingot::tape {

struct StoredPlan {
  /// Not verified yet, and without its scratch size.
  cpu::Plan plan;
  std::vector<OutdatedWeight> outdated;
};

/// `tape` has passed the flatbuffer's verifier. A name that this build does not know is refused as unsupported, if the
/// plan uses it.
StoredPlan read_plan(const fb::Tape& tape, std::span<const RetiredLayout> retired);

}  // namespace ingot::tape
