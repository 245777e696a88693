#pragma once

#include "core/compiler/frontend.h"

namespace ingot::gguf {

std::unique_ptr<compiler::Frontend> make_frontend();

}  // namespace ingot::gguf
