#pragma once

#include "core/compiler/target.h"

namespace ingot::native {

std::unique_ptr<compiler::Target> make_target();

}  // namespace ingot::native
