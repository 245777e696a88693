#pragma once

// The commands for text. A native language model takes the same flags, so both parse them in backends/cpu/text.

#include <string>
#include <vector>

#include "core/base/error.h"

namespace ingot::cli {

/// `arguments` are those after the command's name.
Status generate(const std::vector<std::string>& arguments);
Status tokenize(const std::vector<std::string>& arguments);

}  // namespace ingot::cli
