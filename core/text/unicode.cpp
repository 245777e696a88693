#include "core/text/unicode.h"

#include <algorithm>
#include <bit>

namespace ingot::text {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

bool continues(char byte) { return (byte & 0xC0) == 0x80; }
size_t announced_length(char lead) { return std::countl_one(static_cast<uint8_t>(lead)); }

}  // namespace

std::vector<uint32_t> unicode_table(const Metadata& vocabulary, const char* key) {
  std::vector<uint32_t> result;
  for (const double value : vocabulary.reals(key))
    result.push_back(value >= 0 && value <= UINT32_MAX ? static_cast<uint32_t>(value) : 0);
  return result;
}

std::string to_utf8(char32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  std::string bytes(code < 0x800 ? 2 : code < 0x10000 ? 3 : 4, '\0');
  for (size_t i = bytes.size() - 1; i > 0; --i, code >>= 6) bytes[i] = static_cast<char>(0x80 | (code & 0x3F));
  bytes[0] = static_cast<char>(0xF00 >> bytes.size() | code);
  return bytes;
}

Char first_character(std::string_view text) {
  const size_t length = announced_length(text[0]);
  const std::string_view bytes = text.substr(0, std::clamp<size_t>(length, 1, 4));
  char32_t code = text[0] & 0x7F >> length;
  for (const char byte : bytes.substr(1)) code = code << 6 | (byte & 0x3F);
  const bool is_valid = to_utf8(code) == bytes && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  return {is_valid ? code : kReplacement, CharClass::unassigned, is_valid ? bytes : text.substr(0, 1)};
}

std::string take_whole_characters(std::string& pending) {
  std::string whole;
  std::string_view rest = pending;
  while (!rest.empty() && !(rest.size() < std::min<size_t>(announced_length(rest[0]), 4) &&
                            std::ranges::all_of(rest.substr(1), continues))) {
    const Char next = first_character(rest);
    whole += to_utf8(next.code);
    rest.remove_prefix(next.bytes.size());
  }
  pending.erase(0, pending.size() - rest.size());
  return whole;
}

Unicode::Unicode(const Metadata& vocabulary) : classes_(unicode_table(vocabulary, kClassesKey)) {
  std::ranges::sort(classes_);
  const std::vector<uint32_t> folds = unicode_table(vocabulary, kFoldsKey);
  for (size_t i = 0; i + 1 < folds.size(); i += 2) folds_.emplace_hint(folds_.end(), folds[i], folds[i + 1]);
  const std::vector<uint32_t> cases = unicode_table(vocabulary, kCasesKey);
  for (size_t i = 0; i + 3 < cases.size(); i += 4) cases_[cases[i]] = {cases[i + 1], cases[i + 2], cases[i + 3]};
}

char32_t Unicode::in_case(char32_t code, Case wanted) const {
  const auto found = cases_.find(code);
  return found == cases_.end() ? code : found->second[static_cast<int>(wanted)];
}

CharClass Unicode::class_of(char32_t code) const {
  const auto after = std::ranges::upper_bound(classes_, code << 8 | 0xFF);
  return after == classes_.begin() ? CharClass::unassigned : static_cast<CharClass>(after[-1] & 0xFF);
}

std::vector<Char> Unicode::characters(std::string_view text) const {
  std::vector<Char> result;
  for (; !text.empty(); text.remove_prefix(result.back().bytes.size())) {
    Char& next = result.emplace_back(first_character(text));
    next.kind = class_of(next.code);
  }
  return result;
}

std::string Unicode::folded(std::string_view text) const {
  std::string result;
  for (const Char& each : characters(text)) {
    auto [fold, end] = folds_.equal_range(each.code);
    if (fold == end) result += each.bytes;
    for (; fold != end; ++fold) result += fold->second == 0 ? "" : to_utf8(fold->second);
  }
  return result;
}

}  // namespace ingot::text
