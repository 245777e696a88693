// Hugging Face's .safetensors: the length of a JSON header, the header, then the elements.
#pragma once

#include "core/base/file.h"
#include "core/ir/module.h"

namespace ingot::json {

/// The file is mapped, not read.
Bindings read_safetensors(const std::string& path);
/// Loads one weight at a time. A type that the format lacks is stored as U8, a byte for each element.
void write_safetensors(OutputFile& file, const Bindings& weights);
bool safetensors_has(DType dtype);

}  // namespace ingot::json
