#include "core/text/chat.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot::text {

Chat::Chat(const Tokenizer& tokenizer)
    : tokenizer_(tokenizer), source_(tokenizer.metadata().string("tokenizer.chat_template", "")) {
  if (source_.empty()) throw Error(Status::invalid, "--chat: the model has no chat template");
}

QuotedText Chat::prompt() const {
  return jinja::render(source_, messages_, tokenizer_.named_markers(), tokenizer_.unicode());
}

bool Chat::drop_oldest_turn() {
  const auto first = std::ranges::find_if(messages_, [](const Message& each) { return each.role != "system"; });
  const auto next =
      first == messages_.end() ? first : std::ranges::find(first + 1, messages_.end(), "user", &Message::role);
  if (next == messages_.end()) return false;
  messages_.erase(first, next);
  return true;
}

}  // namespace ingot::text
