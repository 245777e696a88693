// What a graph costs on its NPU, and whether that is within the user's budgets.
#pragma once

#include "cli/commands/commands.h"

namespace ingot::cli {

/// Nothing if `plan`, which may be null, is for no NPU; nor if Vela gives no answer and no flag needs one.
std::optional<compiler::DeviceEstimate> estimate_on_device(const Invocation& call, const DeviceFlags& flags,
                                                           const compiler::PlanView* plan);

/// Logs an error for each budget that is exceeded.
bool exceeds_budget(const Invocation& call, const std::optional<compiler::DeviceEstimate>& estimate,
                    const DeviceFlags& flags);

}  // namespace ingot::cli
