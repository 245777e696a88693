// Lets one program have several results, where a value that others need too goes on to more elementwise work.
#pragma once

#include <optional>

#include "backends/cpu/plan/plan_builder.h"

namespace ingot::cpu {

/// `first` and then `second`, which takes a result of `first` from the registers. Nothing if it reads none of them, or
/// one in another order, or if the two are too long together.
std::optional<ProgramViews> merged_programs(const ProgramViews& first, const ProgramViews& second);

}  // namespace ingot::cpu
