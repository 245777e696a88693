#pragma once

#include "core/compiler/target.h"

namespace ingot::reference {

/// Runs the model in core/eval's plain evaluator, with no passes.
std::unique_ptr<compiler::Target> make_target();

}  // namespace ingot::reference
