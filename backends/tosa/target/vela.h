// Asks Vela, Arm's compiler for Ethos-U, what graphs will cost.
#pragma once

#include "core/compiler/plan_view.h"
#include "core/tosa/device.h"

namespace ingot::tosa {

/// The graphs run one after another, so their cycles add up and they share the SRAM. Flags in `command` replace the
/// device's usual ones.
compiler::DeviceEstimate estimate_with_vela(const Strings& graphs, const Device& device, const std::string& command);

}  // namespace ingot::tosa
