#pragma once

#include "core/compiler/registry.h"

namespace ingot {

/// Ingot's own frontends and targets. A program may add more to it.
compiler::Registry builtin_registry();

}  // namespace ingot
