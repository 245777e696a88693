#pragma once

#include "core/compiler/frontend.h"

namespace ingot::json {

/// It takes any file of weights for .safetensors, which has no signature, so it goes last in a registry.
std::unique_ptr<compiler::Frontend> make_frontend();

}  // namespace ingot::json
