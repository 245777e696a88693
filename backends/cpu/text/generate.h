#pragma once

#include "backends/cpu/runtime/model.h"
#include "backends/cpu/text/flags.h"
#include "core/text/tokenizer.h"

namespace ingot::cpu {

/// The tokens that a text starts with: `prompt`, framed or put in the chat template as the flags say.
text::Tokens first_tokens(const text::Tokenizer& tokenizer, const TextFlags& flags, const std::string& prompt);

/// Streams text to stdout, and reports the speed on stderr.
void generate_text(Model& model, const TextFlags& flags);

}  // namespace ingot::cpu
