#pragma once

#include "core/passes/rewriter.h"

namespace ingot::cpu {

/// Rewrites whatever has no kernel, for its op or for its element type, into what has one.
Rules legalization_rules();

}  // namespace ingot::cpu
