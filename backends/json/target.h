#pragma once

#include "core/compiler/target.h"

namespace ingot::json {

/// Writes the model, with its route, as a JSON model.
std::unique_ptr<compiler::Target> make_target();

}  // namespace ingot::json
