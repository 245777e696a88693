#pragma once

#include "backends/cpu/plan/planner.h"
#include "core/base/block_format.h"

namespace ingot::cpu {

/// A constant matrix of GGUF blocks, in the panels that block_product and block_gather read.
View packed_blocks(Planner& planner, const Value* blocks, BlockFormat format);

}  // namespace ingot::cpu
