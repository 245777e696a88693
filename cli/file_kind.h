#pragma once

#include <string>

namespace ingot::cli {

enum class FileKind { onnx, gguf, json, tosa, tape, native };

/// By content. What is none of the others is taken for ONNX, which has no signature.
FileKind kind_of(const std::string& path);

}  // namespace ingot::cli
