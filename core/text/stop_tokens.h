#pragma once

#include <functional>

#include "core/text/metadata.h"

namespace ingot::text {

/// The tokens that end an answer, as llama.cpp gathers them. `end` is the end-of-text token. It, and `find` for a
/// text that is no token, may be -1.
std::vector<int64_t> stop_tokens(const Metadata& vocabulary, int64_t end,
                                 const std::function<int64_t(std::string_view)>& find);

}  // namespace ingot::text
