#pragma once

#include "core/text/jinja.h"
#include "core/text/tokenizer.h"

namespace ingot::text {

/// A conversation, in the model's own chat template.
class Chat {
 public:
  /// Refuses a model without a template.
  Chat(const Tokenizer& tokenizer, const std::optional<std::string>& system);

  /// Returns all from the start of the conversation to where the answer begins: a template may rewrite earlier turns.
  QuotedText ask(const std::string& question);
  void record_answer(const std::string& answer) { messages_.push_back({"assistant", answer}); }

 private:
  const Tokenizer& tokenizer_;
  std::string_view source_;
  std::vector<Message> messages_;
};

}  // namespace ingot::text
