#pragma once

#include "core/compiler/target.h"

namespace ingot::tosa {

/// tosa-bi, for TOSA's integer profile, and tosa-fp.
std::unique_ptr<compiler::Target> make_integer_target();
std::unique_ptr<compiler::Target> make_float_target();

}  // namespace ingot::tosa
