// The little of Unicode that tokenizers and templates need. The tables come with the vocabulary, so executables need
// no library.
#pragma once

#include <array>

#include "core/text/metadata.h"

namespace ingot::text {

/// Vocabularies store these numbers.
enum class CharClass : uint8_t {
  unassigned,
  control,
  space,
  upper,
  lower,
  caseless,
  mark,
  number,
  punctuation,
  symbol
};

/// Runs of one class, each as its first code point × 256 + the class.
inline constexpr const char* kClassesKey = "ingot.unicode.classes";
/// Sorted pairs of a code point and one of those that WordPiece puts in its place; 0 stands for none.
inline constexpr const char* kFoldsKey = "ingot.unicode.folds";
/// Sorted rows of a code point and its form in each Case; 0 stands for a form of several characters.
inline constexpr const char* kCasesKey = "ingot.unicode.cases";

enum class Case { lower, upper, title };

struct Char {
  char32_t code;
  CharClass kind;
  std::string_view bytes;

  [[nodiscard]] bool is_letter() const { return kind >= CharClass::upper && kind <= CharClass::caseless; }
};

class Unicode {
 public:
  explicit Unicode(const Metadata& vocabulary);

  [[nodiscard]] CharClass class_of(char32_t code) const;
  /// A byte that is not UTF-8 is one U+FFFD.
  [[nodiscard]] std::vector<Char> characters(std::string_view text) const;
  /// In lower case and without accents, as far as the vocabulary asks.
  [[nodiscard]] std::string folded(std::string_view text) const;
  /// Only a vocabulary with a chat template has them.
  [[nodiscard]] bool has_cases() const { return !cases_.empty(); }
  /// 0 if that takes several characters.
  [[nodiscard]] char32_t in_case(char32_t code, Case wanted) const;

 private:
  std::vector<uint32_t> classes_;
  std::map<char32_t, std::array<char32_t, 3>> cases_;
  std::multimap<char32_t, char32_t> folds_;
};

std::vector<uint32_t> unicode_table(const Metadata& vocabulary, const char* key);

std::string to_utf8(char32_t code);
/// The first character of a text that is not empty, without its class.
Char first_character(std::string_view text);

/// Takes off the front of `pending` all but a last character that is not complete yet. Broken bytes become U+FFFD.
std::string take_whole_characters(std::string& pending);

}  // namespace ingot::text
