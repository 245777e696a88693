// The text functions of a language model's C API. They are apart from the rest, because only they need the C++ library.
#pragma once

#include <string>

namespace ingot::native {

/// For the header.
std::string text_declarations(const std::string& prefix);
/// Goes with the rest of the API. It defines the one function through which text_source() reaches the model.
std::string text_bridge(const std::string& prefix);
std::string text_source(const std::string& prefix);

}  // namespace ingot::native
