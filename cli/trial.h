#pragma once

#include "cli/driver.h"

namespace ingot::cli {

/// Compiles `module` as the flags say, writes the artifact, and runs that file on `inputs`.
/// They also calibrate it, unless --calibrate is given.
Tensors run_on_target(const BuildFlags& flags, const Module& module, const Tensors& inputs, PassManager& passes);

}  // namespace ingot::cli
