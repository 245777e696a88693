// Cuts text into the words that byte-level BPE works on, as the regular expression of each family of models does.
#pragma once

#include "core/text/unicode.h"

namespace ingot::text {

struct PreTokenizer {
  /// The length of the word at the front of some characters, or 0 if none starts there.
  using Matcher = size_t (*)(std::span<const Char>);

  /// Each cuts the pieces that the one before it made.
  std::vector<Matcher> stages;
  /// A word that is in the vocabulary is taken whole, whatever the merges say.
  bool takes_whole_words = false;
  bool adds_start = false;
  /// Tokens are spelled as in SentencePiece, and not with a letter for each byte.
  bool keeps_characters = false;

  /// By the name in `tokenizer.ggml.pre`. Refuses an unknown one.
  static PreTokenizer named(std::string_view name);
  [[nodiscard]] std::vector<std::string_view> split(std::span<const Char> text) const;
};

}  // namespace ingot::text
