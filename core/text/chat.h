#pragma once

#include "core/text/jinja.h"
#include "core/text/tokenizer.h"

namespace ingot::text {

/// A conversation, in the model's own chat template.
class Chat {
 public:
  /// Refuses a model without a template.
  explicit Chat(const Tokenizer& tokenizer);

  void add(Message message) { messages_.push_back(std::move(message)); }
  /// All from the start of the conversation to where the answer begins: a template may rewrite earlier turns.
  [[nodiscard]] QuotedText prompt() const;
  /// Forgets the oldest question and what answers it. Returns false if only the last one is left.
  bool drop_oldest_turn();

 private:
  const Tokenizer& tokenizer_;
  std::string_view source_;
  std::vector<Message> messages_;
};

}  // namespace ingot::text
