#pragma once

#include "core/compiler/outline.h"
#include "core/ir/import.h"

namespace ingot::onnx_import {

compiler::Outline outline_file(const std::string& path, const ImportOptions& options);

}  // namespace ingot::onnx_import
