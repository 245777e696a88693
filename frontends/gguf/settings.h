// A key that Ingot does not know may change what a model computes, so only listed ones pass.
#pragma once

#include "core/text/metadata.h"
#include "frontends/gguf/architecture.h"

namespace ingot::gguf {

/// For all keys but the tokenizer's. `context` is the most tokens that the model will see.
void refuse_unknown_settings(const text::Metadata& metadata, const Architecture& architecture, int64_t context);
void refuse_unknown_tokenizer_settings(const text::Metadata& metadata);

}  // namespace ingot::gguf
