#pragma once

#include "core/compiler/frontend.h"

namespace ingot::onnx_import {

std::unique_ptr<compiler::Frontend> make_frontend();

}  // namespace ingot::onnx_import
