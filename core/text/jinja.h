// The Jinja that chat templates use, as Hugging Face's transformers sets it up. What it does not know, it refuses.
#pragma once

#include "core/text/quoted_text.h"
#include "core/text/unicode.h"

namespace ingot::text {

struct Message {
  std::string role, content;
};

namespace jinja {

/// The prompt for the answer to `messages`, whose contents are quoted wherever they end up. `constants` are
/// variables such as `bos_token`.
QuotedText render(std::string_view source, std::span<const Message> messages,
                  const std::map<std::string, std::string>& constants, const Unicode& unicode);

}  // namespace jinja
}  // namespace ingot::text
