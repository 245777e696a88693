#include "core/text/chat.h"

#include "core/base/error.h"

namespace ingot::text {

Chat::Chat(const Tokenizer& tokenizer, const std::optional<std::string>& system)
    : tokenizer_(tokenizer), source_(tokenizer.metadata().string("tokenizer.chat_template", "")) {
  if (source_.empty()) throw Error(Status::invalid, "--chat: the model has no chat template");
  if (system) messages_.push_back({"system", *system});
}

QuotedText Chat::ask(const std::string& question) {
  messages_.push_back({"user", question});
  return jinja::render(source_, messages_, tokenizer_.named_markers(), tokenizer_.unicode());
}

}  // namespace ingot::text
