#pragma once

#include "cli/options.h"

namespace ingot::cli {

/// For bash, zsh or fish.
std::string completion_script(const std::string& shell, const Commands& commands);

}  // namespace ingot::cli
