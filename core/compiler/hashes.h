#pragma once

#include "core/compiler/source.h"

namespace ingot::compiler {

/// Adds the hashes of the program, the weights and the options, for which it reads every weight. They are the same
/// wherever the files lie, and however the options were spelt.
void add_hashes(Contract& contract, const Source& source, const Options& options, const Registry& registry);

}  // namespace ingot::compiler
