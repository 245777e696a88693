#pragma once

#include "core/text/metadata.h"

namespace ingot::gguf {

/// What text::Tokenizer reads: the file's tokenizer, with the Unicode tables that it needs. Refuses an unknown one.
std::string make_vocabulary(const text::Metadata& metadata, text::Metadata::Lists tables = {});

}  // namespace ingot::gguf
