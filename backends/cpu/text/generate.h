// The text commands, for `ingot` and for a language model's executable.
#pragma once

#include "backends/cpu/runtime/model.h"
#include "backends/cpu/text/flags.h"
#include "core/text/tokenizer.h"

namespace ingot::cpu {

/// The tokens of the flags' prompt: framed, or put in the chat template, as they say.
text::Tokens prompt_tokens(const text::Tokenizer& tokenizer, const TextFlags& flags);

/// Streams text to stdout, and reports the speed on stderr; or for TextCommand::embed, prints vectors.
void run_text_command(Model& model, const TextFlags& flags);

}  // namespace ingot::cpu
