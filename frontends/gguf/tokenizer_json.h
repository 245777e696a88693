#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "frontends/gguf/metadata_writer.h"

namespace ingot::gguf {

/// Adds a tokenizer.json as GGUF's `tokenizer.ggml.*`, and returns each token's id. It refuses one that Ingot's
/// tokenizers would not follow. With `may_strip`, markers may take the white space after them.
std::map<std::string, int64_t> add_tokenizer(const nlohmann::json& tokenizer, bool may_strip, MetadataWriter& metadata);

}  // namespace ingot::gguf
