#pragma once

#include <string>

#include "core/ir/import.h"

namespace ingot::onnx_import {

Imported import_file(const std::string& path, const ImportOptions& options);

/// The operators that are imported, as a Markdown page.
std::string operator_table();

}  // namespace ingot::onnx_import
