// The cost model: how a product is cut into work items, and which algorithm a convolution gets.
// It assumes a core with 1 MB of L2 cache, and never looks at the machine, so artifacts repeat.
// When it runs, items are cut further for the threads and the cache that there are.
#pragma once

#include "backends/cpu/kernels/params.h"
#include "core/ir/symbols.h"

namespace ingot::cpu {

/// Sets `block_rows` and `columns_first`, which follow the number of rows also where that is symbolic.
void choose_blocks(GemmParams<Dim>& p, const AssumedSizes& typical);

/// Whether the product is large enough for the method of kernels/balance.h.
bool suits_pairs(const GemmParams<Dim>& p, const AssumedSizes& typical);
/// Sets `tile` and `block_tiles`, and returns whether Winograd beats the direct product.
bool choose_winograd(WinogradParams<Dim>& p, const AssumedSizes& typical);

/// How many rows of a long reduction make a work item, which threads can share and the cache can hold; or 0 for all.
int64_t segment_for(const ReduceParams<Dim>& p, const AssumedSizes& typical);

}  // namespace ingot::cpu
