#pragma once

#include "core/text/tokenizer.h"

namespace ingot::text {

/// The markup of a conversation. It is recognized by the markers in the file's template, which is not run.
class ChatFormat {
 public:
  /// Refuses a model without a template, or with an unknown one.
  explicit ChatFormat(const Tokenizer& tokenizer);

  /// From the start of a conversation to where the first answer begins.
  [[nodiscard]] std::string first_turn(const std::string& system, const std::string& question) const;
  /// From the end of an answer to where the next begins.
  [[nodiscard]] std::string next_turn(const std::string& question) const;

 private:
  /// Where `system_` is empty, the system's text goes before the first question.
  std::string system_, user_, assistant_, end_, answer_end_;
};

}  // namespace ingot::text
