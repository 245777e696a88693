#pragma once

#include "core/passes/kept_state.h"

namespace ingot {

/// Turns attention to histories into causal_attention, where the mask is causal and depends only on sizes. Exporters
/// spell masks and repeated heads in too many ways to match, so both are evaluated at several sizes.
Module with_causal_attention(const Module& module, const DecoderShape& shape);

}  // namespace ingot
