#pragma once

#include "core/compiler/options.h"

namespace ingot::compiler {

/// Adds an override for each product in `module`, if any class has a precision of its own. `usual` is that of the other
/// classes. Refuses a precision that is not `allowed`.
void add_op_precisions(quant::Options& options, const OpPrecisions& chosen, const std::vector<Precision>& allowed,
                       Precision usual, const Module& module);

}  // namespace ingot::compiler
