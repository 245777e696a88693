#pragma once

#include "core/compiler/frontend.h"

namespace ingot::tosa {

std::unique_ptr<compiler::Frontend> make_frontend();

}  // namespace ingot::tosa
