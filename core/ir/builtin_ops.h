// The three ops that the Builder itself emits. The rest of core/ir knows every other op only by its OpDef.
#pragma once

#include "core/ir/op_def.h"

namespace ingot::op {

/// Reads the module's binding called `name`.
extern const OpDef constant;
/// An integer tensor whose elements are symbolic sizes.
extern const OpDef dims;
/// Stops the run with `message` if the size `slack` is negative.
extern const OpDef guard;

}  // namespace ingot::op
