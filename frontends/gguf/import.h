#pragma once

#include <string>

#include "core/compiler/outline.h"
#include "core/ir/import.h"

namespace ingot::gguf {

/// A language model takes `tokens`, i64[n], and gives `logits`; an encoder, or a model with a pooling, gives
/// `embeddings`.
Imported import_file(const std::string& path, const ImportOptions& options);
compiler::Outline outline_file(const std::string& path, const ImportOptions& options);

/// Every tensor of the file by its name there, as f32, decoded when it is read.
Bindings read_weights(const std::string& path);

/// What a Tokenizer is made from. The file need hold no tensors.
std::string read_vocabulary(const std::string& path);

}  // namespace ingot::gguf
