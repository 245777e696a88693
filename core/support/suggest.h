#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// The end of a message about an unknown name: "; did you mean conv?", or a short list of what there is, or nothing.
std::string suggestion(std::string_view unknown, const std::vector<std::string>& known);

}  // namespace ingot
