// The cost model: how a product is cut into work items, and which algorithm a convolution gets.
// It assumes a core with 1 MB of L2 cache, and never looks at the machine, so artifacts repeat.
#pragma once

#include "backends/cpu/kernels/params.h"
#include "core/ir/dim.h"

namespace ingot::cpu {

/// Sets `block_rows` and `columns_first`.
void choose_blocks(GemmParams<Dim>& p);

/// Sets `tile` and `block_tiles`, and returns whether Winograd beats the direct product.
bool choose_winograd(WinogradParams<Dim>& p);

}  // namespace ingot::cpu
