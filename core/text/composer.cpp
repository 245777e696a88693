#include "core/text/composer.h"

#include <algorithm>
#include <utility>

#include "core/text/unicode.h"

namespace ingot::text {
namespace {

/// Section 3.12 of the Unicode Standard. Syllables are not taken apart, as they would only be joined again.
char32_t joined_hangul(char32_t first, char32_t second) {
  constexpr char32_t kFirstSyllable = 0xAC00, kFirstLead = 0x1100, kFirstVowel = 0x1161, kNoTail = 0x11A7;
  constexpr char32_t kLeads = 19, kVowels = 21, kTails = 28;
  if (first - kFirstLead < kLeads && second - kFirstVowel < kVowels)
    return kFirstSyllable + ((first - kFirstLead) * kVowels + second - kFirstVowel) * kTails;
  const char32_t syllable = first - kFirstSyllable;
  const bool lacks_tail = syllable < kLeads * kVowels * kTails && syllable % kTails == 0;
  return lacks_tail && second > kNoTail && second < kNoTail + kTails ? first + second - kNoTail : 0;
}

}  // namespace

Composer::Composer(const Metadata& vocabulary) {
  const std::vector<uint32_t> parts = unicode_table(vocabulary, kDecompositionsKey);
  for (size_t i = 0; i + 1 < parts.size(); i += 2) decompositions_[parts[i]].push_back(parts[i + 1]);
  const std::vector<uint32_t> classes = unicode_table(vocabulary, kCombiningClassesKey);
  for (size_t i = 0; i + 1 < classes.size(); i += 2) classes_[classes[i]] = classes[i + 1];
  const std::vector<uint32_t> rows = unicode_table(vocabulary, kCompositionsKey);
  for (size_t i = 0; i + 2 < rows.size(); i += 3) compositions_[{rows[i], rows[i + 1]}] = rows[i + 2];
}

uint32_t Composer::class_of(char32_t code) const {
  const auto found = classes_.find(code);
  return found == classes_.end() ? 0 : found->second;
}

char32_t Composer::joined(char32_t first, char32_t second) const {
  const auto found = compositions_.find({first, second});
  return found == compositions_.end() ? joined_hangul(first, second) : found->second;
}

std::string Composer::recomposed(std::u32string parts) const {
  const auto rank = [this](char32_t code) { return class_of(code); };
  for (auto marks = parts.begin(); marks != parts.end();) {
    const auto end = std::ranges::find(marks + 1, parts.end(), 0, rank);
    std::ranges::stable_sort(marks, end, {}, rank);
    marks = end;
  }
  std::u32string codes;
  std::optional<size_t> starter;
  for (const char32_t code : parts) {
    const bool is_in_reach = starter && (*starter + 1 == codes.size() || rank(codes.back()) < rank(code));
    if (const char32_t both = is_in_reach ? joined(codes[*starter], code) : 0) {
      codes[*starter] = both;
      continue;
    }
    if (rank(code) == 0) starter = codes.size();
    codes += code;
  }
  std::string result;
  for (const char32_t code : codes) result += to_utf8(code);
  return result;
}

std::string Composer::composed(std::string_view text) const {
  if (compositions_.empty()) return std::string(text);
  std::string result;
  std::u32string parts;
  for (Char next{}; !text.empty(); text.remove_prefix(next.bytes.size())) {
    next = first_character(text);
    if (next.bytes != to_utf8(next.code)) {
      result.append(recomposed(std::exchange(parts, {}))).append(next.bytes);
    } else if (const auto found = decompositions_.find(next.code); found != decompositions_.end()) {
      parts += found->second;
    } else {
      parts += next.code;
    }
  }
  return result + recomposed(std::move(parts));
}

}  // namespace ingot::text
