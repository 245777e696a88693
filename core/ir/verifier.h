#pragma once

#include "core/ir/module.h"

namespace ingot {

/// Checks that values are defined before use, that types are the ones their ops infer, and that
/// every constant has a binding of its type. A failure is a bug in Ingot.
void verify(const Module& module);

}  // namespace ingot
