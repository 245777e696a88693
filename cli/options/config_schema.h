#pragma once

#include "cli/options/option.h"

namespace ingot::cli {

/// The JSON Schema of configs.
std::string config_schema(const Commands& commands);

}  // namespace ingot::cli
