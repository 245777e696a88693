#pragma once

#include <unordered_map>

#include "core/text/composer.h"
#include "core/text/pre_tokenizer.h"
#include "core/text/quoted_text.h"

namespace ingot::text {

using Tokens = std::vector<int64_t>;

/// SentencePiece, byte-level BPE or WordPiece, as a vocabulary in GGUF's form says. It borrows those bytes.
class Tokenizer {
 public:
  explicit Tokenizer(std::string_view vocabulary);

  /// With `reads_markers`, text such as `<|im_start|>` is its control token.
  [[nodiscard]] Tokens encode(std::string_view text, bool reads_markers) const;
  /// A chat's prompt, with one start token if the model expects it. Only what is not quoted may spell a control token.
  [[nodiscard]] Tokens encode(const QuotedText& prompt) const;
  /// Adds what the model expects before and after a text.
  [[nodiscard]] Tokens framed(Tokens tokens) const;
  /// The token's bytes, which may be part of a character. A control token has none.
  [[nodiscard]] std::string decode(int64_t token) const;
  [[nodiscard]] int64_t size() const { return std::ssize(texts_); }
  [[nodiscard]] bool ends_text(int64_t token) const;
  /// Whether encode() puts a space before a text.
  [[nodiscard]] bool adds_space() const { return adds_space_; }
  /// The texts of `bos_token`, `eos_token` and their like, by the names that chat templates know.
  [[nodiscard]] std::map<std::string, std::string> named_markers() const;
  [[nodiscard]] const Unicode& unicode() const { return unicode_; }
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }

 private:
  enum class Kind { sentence_piece, byte_pairs, word_piece };
  /// GGUF's token types.
  enum Role { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

  [[nodiscard]] int64_t find(std::string_view text) const;
  /// The same, but never a control token: plain text must not add up to one.
  [[nodiscard]] int64_t find_plain(std::string_view text) const;
  [[nodiscard]] bool is_control(int64_t token) const;
  [[nodiscard]] int64_t special_token(const std::string& name, int64_t fallback) const;
  [[nodiscard]] int64_t marker_at(std::string_view text, std::string_view quoted) const;
  [[nodiscard]] Tokens encode_quoted(std::string_view text, std::string_view quoted) const;
  [[nodiscard]] Tokens started(Tokens tokens) const;
  [[nodiscard]] int64_t unknown(std::string_view text) const;
  void encode_plain(std::string_view text, Tokens& tokens) const;
  void encode_sentence_pieces(std::string_view text, Tokens& tokens) const;
  void add_piece_or_bytes(std::string_view piece, Tokens& tokens) const;
  void encode_byte_pairs(std::string_view word, Tokens& tokens) const;
  void encode_word_pieces(std::string_view word, Tokens& tokens) const;

  Metadata metadata_;
  Unicode unicode_;
  Composer composer_;
  Kind kind_;
  PreTokenizer pre_tokenizer_;
  std::vector<std::string_view> texts_;
  std::vector<double> scores_, roles_;
  std::unordered_map<std::string_view, int64_t> ids_, merge_ranks_;
  /// Tokens that are matched whole before anything else, by their first byte.
  std::unordered_multimap<char, int64_t> markers_;
  size_t longest_ = 0;
  int64_t start_, end_, unknown_;
  Tokens stops_;
  bool adds_start_, adds_end_, adds_space_, trims_after_markers_;
};

}  // namespace ingot::text
