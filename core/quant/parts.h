// A tensor that joins parts of different kinds, such as a detector's boxes and scores.
#pragma once

#include "core/ir/module.h"

namespace ingot::quant {

/// The values that concats, reshapes and transposes put together as `value`; or else that value itself.
std::vector<const Value*> joined_parts(const Value* value);

/// For each element of `value`, whether it is bounded by 0 and 1, like a gate or a confidence. It has one entry if the
/// answer is the same for all.
std::vector<bool> find_shares(const Module& module, const Value* value);

}  // namespace ingot::quant
