#pragma once

#include "core/compiler/target.h"

namespace ingot::tape {

inline constexpr const char* kTargetName = "tape";

std::unique_ptr<compiler::Target> make_target();

}  // namespace ingot::tape
