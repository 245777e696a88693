#pragma once

#include "core/support/blocks.h"

namespace ingot {

/// split_block() for the IQ2 and IQ3 formats, in which one index stands for several weights.
void split_codebook_block(BlockFormat format, const uint8_t* block, BlockParts& parts);

}  // namespace ingot
